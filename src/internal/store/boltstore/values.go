package boltstore

import (
	"bytes"

	"go.etcd.io/bbolt"
)

// bbolt rewrites a whole leaf when one of its keys changes. A value larger than
// maxInline gets a bucket of its own, so that its neighbours do not pay for it.
const maxInline = 16 << 10

var nestedKey = []byte("value")

// getValue returns nil for a missing key. The result is valid until the
// transaction ends.
func getValue(b *bbolt.Bucket, key []byte) []byte {
	if value := b.Get(key); value != nil {
		return value
	}
	if nested := b.Bucket(key); nested != nil {
		return nested.Get(nestedKey)
	}
	return nil
}

func putValue(b *bbolt.Bucket, key, value []byte) error {
	if err := deleteValue(b, key); err != nil {
		return err
	}
	if len(value) <= maxInline {
		return b.Put(key, value)
	}
	nested, err := b.CreateBucket(key)
	if err != nil {
		return err
	}
	return nested.Put(nestedKey, value)
}

func deleteValue(b *bbolt.Bucket, key []byte) error {
	if b.Bucket(key) != nil {
		return b.DeleteBucket(key)
	}
	return b.Delete(key)
}

// successor returns the least key after key, in memory of its own.
func successor(key []byte) []byte { return append(bytes.Clone(key), 0) }
