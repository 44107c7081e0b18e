package mongostore

import (
	"context"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"emco/src/internal/store"
)

// abandonedAfter exceeds uploadTimeout by more than clocks should differ.
const abandonedAfter = time.Hour

func (b *backend) SweepBlobs(ctx context.Context, before time.Time, keep func(store.BlobID) bool) (int, error) {
	// A limit in the future would not spare what is put during the sweep.
	old := bson.M{"$lt": min(stamp(before), stamp(time.Now()))}
	var unclaimed []store.BlobID
	candidates := find(b.blobs, bson.M{"touched": old}, options.Find().SetProjection(bson.M{"_id": 1}))
	err := each(ctx, candidates, func(h head) error {
		if !keep(h.ID) {
			unclaimed = append(unclaimed, h.ID)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	swept := 0
	for batch := range slices.Chunk(unclaimed, batchSize) {
		uploads, err := b.uploadsOf(ctx, bson.M{"_id": bson.M{"$in": batch}})
		if err != nil {
			return swept, err
		}
		// Heads go first, and only if still untouched: that decides the race with a put.
		n, err := deleteAll(ctx, b.blobs, bson.M{"_id": bson.M{"$in": batch}, "touched": old})
		if err != nil {
			return swept, err
		}
		swept += n
		if err := b.deleteUnnamed(ctx, uploads); err != nil {
			return swept, err
		}
	}
	return swept, b.sweepAbandoned(ctx)
}

// sweepAbandoned deletes the chunks that an interrupted put or sweep left.
func (b *backend) sweepAbandoned(ctx context.Context) error {
	old := bson.M{"upload": bson.M{"$lt": bson.NewObjectIDFromTimestamp(time.Now().Add(-abandonedAfter))}}
	opts := options.Find().SetSort(ascending("upload")).SetProjection(bson.M{"_id": 0, "upload": 1})
	var uploads []bson.ObjectID
	err := each(ctx, find(b.chunks, old, opts), func(c chunk) error {
		uploads = append(uploads, c.Upload)
		return nil
	})
	if err != nil {
		return err
	}
	return b.deleteUnnamed(ctx, slices.Compact(uploads))
}

func deleteAll(ctx context.Context, c *mongo.Collection, filter bson.M) (deleted int, err error) {
	err = call(ctx, func(ctx context.Context) error {
		result, err := c.DeleteMany(ctx, filter)
		if err == nil {
			deleted = int(result.DeletedCount)
		}
		return err
	})
	return deleted, err
}
