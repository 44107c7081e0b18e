package resource

import (
	"context"
	"encoding/json"
	"errors"

	"emco/src/internal/store"
)

// Amend stores a change that the server itself makes to the output fields of an
// item that it has read. It gives way to a user who has got in between.
func (k Kind[T]) Amend(ctx context.Context, db DB, item Item[T]) error {
	record, err := db.Get(ctx, item.Key)
	if err == nil {
		record.Version = item.version
		if record.Value, err = json.Marshal(item); err == nil {
			_, err = db.Swap(ctx, record)
		}
	}
	if errors.Is(err, store.ErrChanged) || errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}
