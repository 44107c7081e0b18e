package deployment

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"emco/src/internal/store"
)

func TestAHistoryKeepsItsLastThousandActions(t *testing.T) {
	var l Lifecycle
	for number := 1; number <= 1002; number++ {
		l.Record(Instantiated, "", number)
	}
	require.Len(t, l.Actions, 1000)
	assert.Equal(t, 3, l.Actions[0].Revision)
	assert.Equal(t, 1002, l.Actions[999].Revision)
}

func (f *fixture) numbers(owner store.Key) (numbers []int) {
	f.t.Helper()
	for _, r := range f.load(owner).Revisions {
		numbers = append(numbers, r.Number)
	}
	return numbers
}

func TestOnlyTheLastRevisionsAndThoseInUseAreKept(t *testing.T) {
	f := newFixture(t, 2)
	owner := f.group("g")
	for _, name := range []string{"a", "b", "c"} {
		f.deploy(owner, name)
	}
	assert.Equal(t, []int{2, 3}, f.numbers(owner))

	for _, name := range []string{"d", "e", "f", "g"} {
		f.want(owner, name)
	}
	assert.Equal(t, []int{3, 4, 5, 6, 7}, f.numbers(owner), "3 is the last good one, and the cluster may have any since")

	l := f.load(owner)
	fifth := l.Revisions[2].Instance
	require.NoError(t, f.amend(t.Context(), owner, l.Run, func(l *Lifecycle) { l.Run.Lagging = []string{fifth} }))
	assert.Equal(t, []int{3, 5, 6, 7}, f.numbers(owner))

	require.NoError(t, f.settle(t.Context(), owner, l.Run))
	assert.Equal(t, []int{6, 7}, f.numbers(owner))
}
