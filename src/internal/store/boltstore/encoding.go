package boltstore

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"emco/src/internal/store"
)

// A record is its position, version, collection, refs, blobs and value, in this
// order. Numbers are varints, and strings and lists start with their length.
func encode(r store.Record) []byte {
	data := binary.AppendUvarint(nil, uint64(r.Position))
	data = binary.AppendUvarint(data, uint64(r.Version))
	data = appendString(data, r.Collection)
	data = appendList(data, r.Refs)
	data = appendList(data, r.Blobs)
	return append(data, r.Value...)
}

// decode copies what it returns, as data belongs to a transaction.
func decode(key store.Key, data []byte) (store.Record, error) {
	d := decoder{rest: data}
	r := store.Record{Key: key}
	r.Position = int64(d.number())
	r.Version = int64(d.number())
	r.Collection = store.Key(d.string())
	r.Refs = decodeList[store.Key](&d)
	r.Blobs = decodeList[store.BlobID](&d)
	if d.damaged {
		return store.Record{}, fmt.Errorf("record %s is damaged", key)
	}
	r.Value = bytes.Clone(d.rest)
	return r, nil
}

// indexPrefix starts the entries of a collection or a target in its index. The
// length keeps it from being a prefix of another's, whatever bytes keys hold.
func indexPrefix(key store.Key) []byte { return appendString(nil, key) }

func listEntry(collection store.Key, position int64) []byte {
	return binary.BigEndian.AppendUint64(indexPrefix(collection), uint64(position))
}

func refEntry(to, from store.Key) []byte { return append(indexPrefix(to), from...) }

func appendString[S ~string](data []byte, s S) []byte {
	return append(binary.AppendUvarint(data, uint64(len(s))), s...)
}

func appendList[S ~string](data []byte, list []S) []byte {
	data = binary.AppendUvarint(data, uint64(len(list)))
	for _, s := range list {
		data = appendString(data, s)
	}
	return data
}

type decoder struct {
	rest    []byte
	damaged bool
}

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.rest)
	if size <= 0 {
		d.damaged = true
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

func (d *decoder) length() int {
	n := d.number()
	if n > uint64(len(d.rest)) {
		d.damaged = true
		return 0
	}
	return int(n)
}

func (d *decoder) string() string {
	n := d.length()
	s := string(d.rest[:n])
	d.rest = d.rest[n:]
	return s
}

func decodeList[S ~string](d *decoder) []S {
	var list []S
	for range d.length() {
		list = append(list, S(d.string()))
	}
	return list
}
