package plan

import (
	"fmt"
	"time"
)

// An object that has been put back maxRepairs times, never with a pause of calm
// in between, is one that somebody else insists on.
const (
	maxRepairs = 5
	calm       = time.Hour
)

const runsOnlyOnce = "it is not put back, as it runs only once"

// Finding is how a delivered object differs from its manifest. The zero value
// says that it does not.
type Finding struct {
	What string
	// RunsOnce is set if putting the object back could repeat work that has finished.
	RunsOnce bool
}

// Drift is what others have done to a delivered object.
type Drift struct {
	// What is the present difference, and Left why it is not being undone.
	What string `json:"what,omitempty"`
	Left string `json:"left,omitempty"`
	// Attempt is the request of a user under which it was found.
	Attempt int64 `json:"attempt"`
	// Repairs counts how often the object was put back, last at Repaired.
	Repairs  int       `json:"repairs,omitzero"`
	Repaired time.Time `json:"repaired,omitzero"`
}

// Stands reports whether there is a difference that is left as it is.
func (d Drift) Stands() bool { return d.Left != "" }

// Heed enters a finding on an applied item, and reports whether the item is now
// to be applied again. A user's next request undoes what was left before it.
func (inv Inventory) Heed(id ID, finding Finding, course Course) (repairs bool) {
	if finding.What == "" {
		inv.mended(id)
		return false
	}
	drift := inv.Drift[id]
	asked := drift.Stands() && drift.Attempt != course.Attempt
	if drift.Attempt != course.Attempt || (!drift.Stands() && course.Now.Sub(drift.Repaired) > calm) {
		drift.Repairs = 0
	}
	drift.What, drift.Left, drift.Attempt = finding.What, "", course.Attempt
	switch {
	case finding.RunsOnce:
		drift.Left = runsOnlyOnce
	case course.ReportDrift && !asked:
		drift.Left = "the group only reports drift, and an update puts it back"
	case drift.Repairs >= maxRepairs:
		drift.Left = fmt.Sprintf("it has been put back %d times, and is left so until the next update", drift.Repairs)
	default:
		drift.Repairs, drift.Repaired = drift.Repairs+1, course.Now
		item := inv.Items[id]
		item.Repair, item.Applied = item.Applied, ""
		inv.Items[id] = item
	}
	inv.Drift[id] = drift
	return !drift.Stands()
}

// Repairs reports whether writing w would put back what somebody has changed.
func (inv Inventory) Repairs(w *Wanted) bool { return inv.Items[w.ID].Repair == w.Manifest }

// Undrifted returns the inventory as a user's next request will find it.
func (inv Inventory) Undrifted() Inventory {
	inv = inv.Clone()
	for id, drift := range inv.Drift {
		if drift.Stands() {
			inv.Heed(id, Finding{What: drift.What, RunsOnce: drift.Left == runsOnlyOnce}, Course{Attempt: drift.Attempt + 1})
		}
	}
	return inv
}

// mended records that an object is as its manifest has it.
func (inv Inventory) mended(id ID) {
	if drift := inv.Drift[id]; drift.Repairs > 0 {
		drift.What, drift.Left = "", ""
		inv.Drift[id] = drift
	} else {
		delete(inv.Drift, id)
	}
}
