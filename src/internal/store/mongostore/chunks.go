package mongostore

import (
	"context"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"emco/src/internal/store"
)

const (
	chunkSize = 1 << 20
	// uploadTimeout bounds an upload, so that a sweep can tell by its age that
	// one was abandoned.
	uploadTimeout = 10 * time.Minute
)

// chunk is a part of a large blob. Chunks belong to an upload and not to the
// blob's id, so a sweep of the blob cannot damage a new put of the same content.
type chunk struct {
	Upload bson.ObjectID `bson:"upload"`
	N      int           `bson:"n"`
	Data   []byte        `bson:"data"`
}

// putChunked writes the head last. What a failure leaves is found by the sweep.
func (b *backend) putChunked(ctx context.Context, blob store.Blob) error {
	if existed, err := b.writeHeads(ctx, touch(blob.ID)); err != nil || existed > 0 {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, uploadTimeout)
	defer cancel()
	upload, err := b.writeChunks(ctx, blob.Data)
	if err != nil {
		return err
	}
	existed, err := b.writeHeads(ctx, touchOrInsert(blob.ID, head{Size: len(blob.Data), Upload: upload}))
	if err != nil || existed == 0 {
		return err
	}
	return b.deleteUnnamed(ctx, []bson.ObjectID{upload}) // another upload was faster
}

func (b *backend) writeChunks(ctx context.Context, content []byte) (bson.ObjectID, error) {
	upload := bson.NewObjectID()
	var chunks []chunk
	for data := range slices.Chunk(content, chunkSize) {
		chunks = append(chunks, chunk{Upload: upload, N: len(chunks), Data: data})
	}
	for batch := range slices.Chunk(chunks, batchBytes/chunkSize) {
		err := call(ctx, func(ctx context.Context) error {
			_, err := b.chunks.InsertMany(ctx, batch)
			return err
		})
		if err != nil {
			return upload, err
		}
	}
	return upload, nil
}

func (b *backend) readChunks(ctx context.Context, h head) ([]byte, error) {
	data := make([]byte, 0, max(h.Size, 0))
	chunks := find(b.chunks, bson.M{"upload": h.Upload}, options.Find().SetSort(ascending("n")))
	err := each(ctx, chunks, func(c chunk) error {
		data = append(data, c.Data...)
		return nil
	})
	return data, err
}

// deleteUnnamed deletes the chunks of those uploads that no head names. None of
// the uploads may still be under way.
func (b *backend) deleteUnnamed(ctx context.Context, uploads []bson.ObjectID) error {
	for batch := range slices.Chunk(uploads, batchSize) {
		named, err := b.uploadsOf(ctx, bson.M{"upload": bson.M{"$in": batch}})
		if err != nil {
			return err
		}
		for _, upload := range batch {
			if slices.Contains(named, upload) {
				continue
			}
			if _, err := deleteAll(ctx, b.chunks, bson.M{"upload": upload}); err != nil {
				return err
			}
		}
	}
	return nil
}

// uploadsOf returns the uploads that the matching heads name.
func (b *backend) uploadsOf(ctx context.Context, filter bson.M) ([]bson.ObjectID, error) {
	var uploads []bson.ObjectID
	err := each(ctx, find(b.blobs, filter, options.Find().SetProjection(bson.M{"upload": 1})), func(h head) error {
		if !h.Upload.IsZero() {
			uploads = append(uploads, h.Upload)
		}
		return nil
	})
	return uploads, err
}
