package deployment

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"time"

	"emco/src/internal/revision"
	"emco/src/internal/store"
)

const (
	// sweepEvery is how often unused blobs are looked for.
	sweepEvery = 15 * time.Minute
	// grace spares the blobs of requests that have not written their record yet.
	grace = time.Hour
)

// Collect removes what crashes have left, and unused blobs, now and periodically,
// until ctx ends.
func (m *Manager) Collect(ctx context.Context) {
	for {
		n, err := m.sweep(ctx, time.Now().Add(-grace))
		if n > 0 {
			slog.Info("collected unused blobs", "count", n)
		}
		pause := sweepEvery
		if err = errors.Join(err, m.reconcile(ctx)); err != nil && ctx.Err() == nil {
			slog.Warn("cannot collect leftovers", "error", err)
			pause = time.Minute
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// sweep deletes the blobs from before a time that no record leads to. Any error
// on the way there deletes nothing.
func (m *Manager) sweep(ctx context.Context, before time.Time) (int, error) {
	used, revisions := map[store.BlobID]bool{}, revision.NewReader(m.db)
	err := m.db.Scan(ctx, func(record store.Record) error {
		for _, id := range record.Blobs {
			used[id] = true
		}
		if record.Collection != lifecycles {
			return nil
		}
		var l Lifecycle
		if err := json.Unmarshal(record.Value, &l); err != nil {
			return err
		}
		for _, r := range l.Revisions {
			if err := mark(ctx, revisions, r.Content, used); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return m.db.SweepBlobs(ctx, before, func(id store.BlobID) bool { return used[id] })
}

func mark(ctx context.Context, revisions *revision.Reader, id store.BlobID, used map[store.BlobID]bool) error {
	content, err := revisions.Content(ctx, id)
	if err != nil {
		return err
	}
	for _, id := range content.Uses {
		used[id] = true
	}
	lists := map[store.BlobID]bool{}
	for _, target := range content.Targets {
		lists[target.List] = true
	}
	for id := range lists {
		list, err := revisions.List(ctx, id)
		if err != nil {
			return err
		}
		used[id] = true
		for _, entry := range slices.Concat(list.Entries, list.Patches) {
			used[entry.Manifest] = true
		}
		for _, release := range list.Releases {
			for _, hook := range release.Hooks {
				used[hook.Manifest] = true
			}
		}
	}
	return nil
}
