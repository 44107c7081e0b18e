package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"emco/src/internal/keyring"
)

// Rotate makes a key the writing one, encrypts every other value under it, and
// returns their number. Each value changes atomically and keeps its version, so
// writers notice nothing, and a second call finishes an interrupted one.
func (s *Store) Rotate(ctx context.Context, id string) (int, error) {
	if err := s.UseKey(ctx, id); err != nil {
		return 0, err
	}
	select {
	case <-time.After(keyLife):
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	}
	// A write that was under way may land behind a pass, so the last finds nothing.
	for total := 0; ; {
		n, err := s.rewrapAll(ctx, id)
		if total += n; err != nil {
			return total, err
		}
		if n == 0 {
			return total, s.backend.Scrub(ctx)
		}
	}
}

func (s *Store) rewrapAll(ctx context.Context, id string) (n int, err error) {
	key, err := s.WritingKey(ctx)
	if err != nil {
		return 0, err
	}
	if key == nil || key.ID != id {
		return 0, errors.New("another rotation has changed the writing key")
	}
	tally := func(stale bool, err error) error {
		if stale {
			n++
		}
		if errors.Is(err, ErrChanged) || errors.Is(err, ErrNotFound) { // a writer was first
			return nil
		}
		return err
	}
	err = s.eachSealed(ctx, func(r Record) error {
		if r.Key == databaseKey {
			return nil
		}
		return tally(s.rewrapRecord(ctx, key, r))
	}, func(b Blob) error {
		return tally(s.rewrap(key, blobPlace(b.ID), b.Data, func(sealed []byte) error {
			return s.backend.RewrapBlob(ctx, Blob{ID: b.ID, Data: sealed})
		}))
	})
	return n, err
}

func (s *Store) rewrapRecord(ctx context.Context, key *keyring.Key, r Record) (stale bool, err error) {
	return s.rewrap(key, recordPlace(r.Key), r.Value, func(sealed []byte) error {
		r.Value = sealed
		return s.backend.Rewrap(ctx, r)
	})
}

func (s *Store) rewrap(key *keyring.Key, place string, sealed []byte, put func([]byte) error) (stale bool, err error) {
	if id, _, _ := split(sealed); id == key.ID {
		return false, nil
	}
	data, err := Decrypt(s.keys, place, sealed)
	if err != nil {
		return false, fmt.Errorf("%s is %w", place, err)
	}
	return true, put(Encrypt(key, place, data))
}
