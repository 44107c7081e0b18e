package flows

import "fmt"

// unplaced has an example of the ends that lack a namespace although their flowType does not put them outside the
// cluster. Each is the least such address, so that the order of the rows does not count.
type unplaced struct {
	Source      string `json:"source,omitempty"`
	Destination string `json:"destination,omitempty"`
}

func (u unplaced) with(other unplaced) unplaced {
	least := func(a, b string) string {
		if a == "" || b == "" {
			return a + b
		}
		return min(a, b)
	}
	return unplaced{Source: least(u.Source, other.Source), Destination: least(u.Destination, other.Destination)}
}

func (u unplaced) warnings() (warnings []string) {
	const format = "%s is empty or missing in rows whose flowType does not make that end external, so it counts as a bare address, " +
		"such as %s; if that is a pod, mend the column, as no rule will follow the pod"
	if u.Source != "" {
		warnings = append(warnings, fmt.Sprintf(format, columnNames[colSourceNamespace], u.Source))
	}
	if u.Destination != "" {
		warnings = append(warnings, fmt.Sprintf(format, columnNames[colDestinationNamespace], u.Destination))
	}
	return warnings
}
