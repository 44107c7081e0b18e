package plan

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWhenDriftIsPutBack(t *testing.T) {
	id, edited, start := ID{Name: "a"}, Finding{What: "edited"}, time.Now()
	inv := Inventory{}.Clone()
	heed := func(finding Finding, course Course) bool {
		inv.Items[id] = Item{Applied: "manifest"}
		repairs := inv.Heed(id, finding, course)
		if assert.Equal(t, repairs, inv.Items[id].Applied == ""); repairs {
			inv.mended(id)
		}
		return repairs
	}
	for i := range 2 * maxRepairs {
		assert.True(t, heed(edited, Course{Now: start.Add(time.Duration(i) * 2 * calm)}), "rare edits are no fight")
	}
	start = start.Add(100 * calm)
	for i := range 2 * maxRepairs {
		assert.Equal(t, i < maxRepairs, heed(edited, Course{Now: start.Add(time.Duration(i) * calm / 2)}), "edit %d", i)
	}
	assert.False(t, heed(edited, Course{Now: start.Add(100 * calm)}), "time alone does not start the fight again")
	assert.True(t, heed(edited, Course{Now: start, Attempt: 1}))

	assert.False(t, heed(edited, Course{Attempt: 2, ReportDrift: true}))
	assert.True(t, heed(edited, Course{Attempt: 3, ReportDrift: true}))
	assert.False(t, heed(edited, Course{Attempt: 3, ReportDrift: true}))
	assert.False(t, heed(Finding{}, Course{Attempt: 3}))
	assert.False(t, inv.Drift[id].Stands())

	for attempt := range int64(2) {
		assert.False(t, heed(Finding{What: "deleted", RunsOnce: true}, Course{Attempt: 4 + attempt}))
	}
}
