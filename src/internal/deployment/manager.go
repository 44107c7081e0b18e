package deployment

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"emco/src/internal/fault"
	"emco/src/internal/resource"
	"emco/src/internal/revision"
	"emco/src/internal/rsyncpb"
	"emco/src/internal/store"
)

const (
	// lifecycles prefixes an owner's key to give that of its record.
	lifecycles store.Key = "/lifecycles"
	// held prefixes the key of what a deployment holds, as a tag of its record.
	held store.Key = "/held"
	// unsettled tags the records that a courier has yet to see through.
	unsettled store.Key = "/unsettled"
)

// Manager reads and changes lifecycles.
type Manager struct {
	db        resource.DB
	rsync     rsyncpb.RsyncClient
	Revisions *revision.Reader

	mu sync.Mutex
	// pending are the owners to start a courier for; alert says that there are some.
	pending map[store.Key]bool
	alert   chan struct{}
}

// NewManager returns a manager. Nothing reaches rsync unless some process calls Run.
func NewManager(db resource.DB, rsync rsyncpb.RsyncClient) *Manager {
	return &Manager{db: db, rsync: rsync, Revisions: revision.NewReader(db), pending: map[store.Key]bool{}, alert: make(chan struct{}, 1)}
}

// Load reads an owner's lifecycle, which is blank if nothing has happened yet.
func (m *Manager) Load(ctx context.Context, owner store.Key) (*Lifecycle, error) {
	l := &Lifecycle{Owner: owner}
	record, err := m.db.Get(ctx, lifecycles+owner)
	if errors.Is(err, store.ErrNotFound) {
		return l, nil
	}
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(record.Value, l); err != nil {
		return nil, fmt.Errorf("stored record %s: %w", record.Key, err)
	}
	l.version = record.Version
	return l, nil
}

func ownerOf(record store.Key) store.Key {
	return store.Key(strings.TrimPrefix(string(record), string(lifecycles)))
}

// Unchanged ends a change without a write and without an error.
var Unchanged = errors.New("unchanged") //nolint:revive,staticcheck // a signal, as fs.SkipDir is

// Change applies a user's request to a lifecycle, while the owner and the other
// keys given cannot be deleted. change is called again if a courier gets in
// between.
func (m *Manager) Change(ctx context.Context, owner store.Key, others []store.Key, change func(context.Context, *Lifecycle) error) error {
	// Even a failed write may have happened.
	defer m.wake(owner)
	return m.db.Locked(ctx, append(slices.Clone(others), owner), func(ctx context.Context) error {
		if _, err := m.db.Get(ctx, owner); err != nil {
			return fmt.Errorf("%s: %w", owner, err)
		}
		return m.edit(ctx, owner, func(l *Lifecycle) error { return change(ctx, l) })
	})
}

func (m *Manager) edit(ctx context.Context, owner store.Key, change func(*Lifecycle) error) error {
	for {
		l, err := m.Load(ctx, owner)
		if err != nil {
			return err
		}
		if err := change(l); errors.Is(err, Unchanged) {
			return nil
		} else if err != nil {
			return err
		}
		if err := m.save(ctx, l); !errors.Is(err, store.ErrChanged) {
			return err
		}
	}
}

func (m *Manager) save(ctx context.Context, l *Lifecycle) (err error) {
	record := store.Record{Key: lifecycles + l.Owner, Collection: lifecycles, Version: l.version}
	if record.Value, err = json.Marshal(l); err != nil {
		return err
	}
	for _, r := range l.Revisions {
		record.Blobs = append(record.Blobs, r.Content)
	}
	if l.Run != nil {
		for _, hold := range slices.Concat(l.Run.Holds, l.Run.Leaving) {
			record.Refs = append(record.Refs, held+hold.Key)
		}
		if !l.Run.Settled {
			record.Refs = append(record.Refs, unsettled)
		}
	}
	_, err = m.db.Save(ctx, record)
	return err
}

// Stop abandons the work under way, and leaves the clusters as they are.
func (m *Manager) Stop(ctx context.Context, owner store.Key) error {
	return m.Change(ctx, owner, nil, func(ctx context.Context, l *Lifecycle) error {
		if l.Run != nil && !l.Run.Stopped && !l.Run.Settled {
			snapshot, err := m.Inspect(ctx, l, "")
			if err != nil {
				return err
			}
			if snapshot.Phase != PhaseInstantiated && snapshot.Phase != PhaseTerminated {
				l.stop()
				return nil
			}
		}
		return fault.Conflict.Errorf("there is no work under way to stop: the state is %s", l.State())
	})
}
