package deployment

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"emco/src/internal/store"
)

// stored returns those of the blobs that can still be read.
func (f *fixture) stored(ids ...store.BlobID) []store.BlobID {
	f.t.Helper()
	return slices.DeleteFunc(slices.Clone(ids), func(id store.BlobID) bool {
		_, err := f.db.GetBlob(f.t.Context(), id)
		if !errors.Is(err, store.ErrNotFound) {
			require.NoError(f.t, err)
		}
		return err != nil
	})
}

func (f *fixture) sweepAll() int {
	f.t.Helper()
	n, err := f.sweep(f.t.Context(), time.Now())
	require.NoError(f.t, err)
	return n
}

func TestTheSweepDeletesOnlyWhatNoRecordLeadsTo(t *testing.T) {
	f := newFixture(t, 20)
	unused, upload := f.blob("a replaced chart"), f.blob("a kubeconfig")
	owner := f.group("g", upload)
	used := slices.Concat([]store.BlobID{upload}, f.deploy(owner, "a", "b"), f.deploy(owner, "c"))

	assert.Equal(t, 1, f.sweepAll())
	assert.Empty(t, f.stored(unused))
	assert.Equal(t, used, f.stored(used...))
}

func TestTheSweepDeletesACollectedRevisionExceptWhatItShares(t *testing.T) {
	f := newFixture(t, 1)
	owner := f.group("g")
	first := f.deploy(owner, "shared", "old")
	second := f.want(owner, "shared", "new")
	assert.Zero(t, f.sweepAll(), "the cluster still has the first revision")

	require.NoError(t, f.settle(t.Context(), owner, f.load(owner).Run))
	assert.Equal(t, 6, f.sweepAll(), "its root, list, input and changes, its hook, and the manifest of old")
	assert.Len(t, f.stored(first...), 1, "the manifest of shared")
	assert.Equal(t, second, f.stored(second...))
}

func TestTheSweepSparesTheBlobsOfARequestUnderWay(t *testing.T) {
	f := newFixture(t, 20)
	young := f.blob("an upload whose record is yet to be written")
	n, err := f.sweep(t.Context(), time.Now().Add(-grace))
	require.NoError(t, err)
	assert.Zero(t, n)
	assert.Len(t, f.stored(young), 1)
}

func TestTheSweepDeletesNothingIfARevisionCannotBeRead(t *testing.T) {
	f := newFixture(t, 20)
	owner := f.group("g")
	blobs := f.deploy(owner, "a")
	root := f.load(owner).Wanted()
	_, err := f.db.SweepBlobs(t.Context(), time.Now(), func(id store.BlobID) bool { return id != root })
	require.NoError(t, err)

	_, err = f.sweep(t.Context(), time.Now())
	require.ErrorIs(t, err, store.ErrNotFound)
	assert.Len(t, f.stored(blobs...), len(blobs)-1)
}
