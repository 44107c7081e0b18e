package store_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"emco/src/internal/keyring"
	"emco/src/internal/store"
	"emco/src/internal/store/boltstore"
)

func newKeys(t testing.TB) *keyring.Ring {
	path := filepath.Join(t.TempDir(), "keys")
	_, err := keyring.Add(path)
	require.NoError(t, err)
	keys, err := keyring.Load(path)
	require.NoError(t, err)
	return keys
}

func TestRotationLeavesNoPlainByteInTheFile(t *testing.T) {
	ctx, path, keys := t.Context(), filepath.Join(t.TempDir(), "store.db"), newKeys(t)
	backend, err := boltstore.Open(path)
	require.NoError(t, err)
	defer func() { _ = backend.Close() }()
	plain, err := store.Open(ctx, backend)
	require.NoError(t, err)
	id, err := plain.PutBlob(ctx, []byte("marker"))
	require.NoError(t, err)
	r, err := plain.Create(ctx, store.Record{Key: "/a", Collection: "/", Value: append(make([]byte, 1<<20), "marker"...)})
	require.NoError(t, err)
	r.Value = []byte("marker")
	r, err = plain.Swap(ctx, r)
	require.NoError(t, err)

	s, err := store.OpenWithKeys(ctx, backend, keys)
	require.NoError(t, err)
	n, err := s.Rotate(ctx, keys.Newest().ID)
	require.NoError(t, err)
	require.Equal(t, 2, n)
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NotContains(t, string(data), "marker")
	require.NotContains(t, string(data), "blobKey")
	content, err := s.GetBlob(ctx, id)
	require.NoError(t, err)
	require.Equal(t, "marker", string(content))
	_, err = boltstore.Open(path)
	require.ErrorContains(t, err, "in use")

	_, err = plain.Create(ctx, store.Record{Key: "/b", Collection: "/"})
	require.ErrorContains(t, err, "--key-file", "a process without the key must not go on writing")
	_, err = store.OpenWithKeys(ctx, backend, newKeys(t))
	require.ErrorContains(t, err, keys.Newest().ID)

	moved, err := backend.Get(ctx, r.Key)
	require.NoError(t, err)
	moved.Key = "/moved"
	_, err = backend.Create(ctx, moved)
	require.NoError(t, err)
	_, err = s.Get(ctx, moved.Key)
	require.ErrorContains(t, err, "altered or moved")
}

func BenchmarkDecrypt(b *testing.B) {
	keys := newKeys(b)
	sealed := store.Encrypt(keys.Newest(), "record /projects/shop", make([]byte, 500))
	for b.Loop() {
		if _, err := store.Decrypt(keys, "record /projects/shop", sealed); err != nil {
			b.Fatal(err)
		}
	}
}
