package orchestrator

import (
	"encoding/json"
	"net/http"
	"time"

	"emco/src/internal/resource"
	"emco/src/internal/revision"
	"emco/src/internal/status"
)

// listedRevision is one element of the reply to GET {group}/revisions.
type listedRevision struct {
	Number      int       `json:"revision"`
	Instance    string    `json:"instance"`
	Time        time.Time `json:"time"`
	Cause       string    `json:"cause"`
	Description string    `json:"description,omitempty"`
	// Reason says why the server made it, and Rejected that its rollout was taken back.
	Reason   string `json:"reason,omitempty"`
	Rejected bool   `json:"rejected,omitempty"`
	Wanted   bool   `json:"wanted"`
	// Changes is a list of revision.Difference.
	Changes json.RawMessage `json:"changes"`
}

// revisionEntry is a listedRevision as its reader sees it.
type revisionEntry struct {
	listedRevision
	Changes []revision.Difference `json:"changes"`
}

// revisions lists those that a rollback can return to, oldest first.
func (s *Service) revisions(r *resource.Request) (*resource.Reply, error) {
	l, err := s.deployments.Load(r.Context(), r.Key)
	if err != nil {
		return nil, err
	}
	list := []listedRevision{}
	for _, stored := range l.Series() {
		changes, err := s.db.GetBlob(r.Context(), stored.Changes)
		if err != nil {
			return nil, err
		}
		list = append(list, listedRevision{
			Number: stored.Number, Instance: stored.Instance, Time: stored.Time, Cause: stored.Cause, Description: stored.Description,
			Reason: status.ReasonsFor(r)(stored.Reason), Rejected: stored.Rejected,
			Wanted: l.Live() && stored.Number == l.Current().Number, Changes: changes,
		})
	}
	return resource.JSON(http.StatusOK, list)
}
