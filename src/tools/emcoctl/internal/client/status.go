package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"emco/src/tools/emcoctl/internal/anchor"
)

// Phase says how far the work on the clusters has got.
type Phase string

// The phases that emcoctl tells apart.
const (
	NeverDeployed   Phase = ""
	Created         Phase = "Created"
	Approved        Phase = "Approved"
	Migrated        Phase = "Updated"
	Terminating     Phase = "Terminating"
	Terminated      Phase = "Terminated"
	TerminateFailed Phase = "TerminateFailed"
)

// Live reports whether anything may be on a cluster. An unknown phase counts
// as live.
func (p Phase) Live() bool {
	switch p {
	case NeverDeployed, Created, Approved, Migrated, Terminated:
		return false
	default:
		return true
	}
}

// Status is the summary of a group, a logical cloud or a cluster's networks.
type Status struct {
	Phase  Phase
	Reason string
}

var (
	// ErrNoStatus means that the object is gone or has no status route.
	ErrNoStatus = errors.New("no status")
	// ErrServer marks a 5xx, which may pass.
	ErrServer = errors.New("server error")
)

// Status reads the status of the object that an action, such as .../terminate,
// belongs to.
func (c *Client) Status(ctx context.Context, action anchor.Anchor) (Status, error) {
	summary := action.Sibling("status").WithQuery(url.Values{"output": {"summary"}})
	response, err := c.Do(ctx, Request{Method: http.MethodGet, Anchor: summary})
	switch code := response.Code; {
	case err != nil:
		return Status{}, err
	case code == http.StatusNotFound, code == http.StatusMethodNotAllowed, code == http.StatusNotImplemented:
		return Status{}, ErrNoStatus
	case code >= http.StatusInternalServerError:
		return Status{}, fmt.Errorf("%w %d: %s", ErrServer, code, response.Body)
	case !response.OK():
		return Status{}, fmt.Errorf("code %d: %s", code, response.Body)
	case len(response.Body) == 0:
		return Status{}, ErrNoStatus
	}
	var reply struct {
		Status         Phase  `json:"status"`
		DeployedStatus Phase  `json:"deployedStatus"`
		Reason         string `json:"reason"`
	}
	if err := json.Unmarshal(response.Body, &reply); err != nil {
		return Status{}, fmt.Errorf("the reply is not a status: %w", err)
	}
	return Status{Phase: cmp.Or(reply.DeployedStatus, reply.Status), Reason: reply.Reason}, nil
}
