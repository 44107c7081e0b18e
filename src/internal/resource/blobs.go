package resource

import (
	"context"
	"time"

	"emco/src/internal/store"
)

// KeepingBlobs runs fn while no process deletes a blob. fn may call Locked.
func (db DB) KeepingBlobs(ctx context.Context, fn func(context.Context) error) error {
	return db.under(ctx, "blobs", []store.Key{""}, fn)
}

// SweepBlobs is the store's, but waits for KeepingBlobs to end.
func (db DB) SweepBlobs(ctx context.Context, before time.Time, keep func(store.BlobID) bool) (n int, err error) {
	err = db.KeepingBlobs(ctx, func(ctx context.Context) error {
		n, err = db.Store.SweepBlobs(ctx, before, keep)
		return err
	})
	return n, err
}
