package cluster

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"
)

//go:embed audit-policy.yaml
var auditPolicy []byte

// Write is a mutating request that the API server received, whether or not it changed anything.
type Write struct {
	// Verb is create, update, patch, delete or deletecollection. A server-side apply is a patch.
	Verb string
	// Group is empty for the core API, and Resource is the plural, such as deployments.
	Group, Resource, Subresource string
	Namespace, Name              string
	UserAgent                    string
	DryRun                       bool
	// Code is the HTTP status of the answer, or 0 if there was none.
	Code int
}

type auditEvent struct {
	AuditID    string `json:"auditID"`
	Verb       string `json:"verb"`
	RequestURI string `json:"requestURI"`
	UserAgent  string `json:"userAgent"`
	ObjectRef  struct {
		APIGroup    string `json:"apiGroup"`
		Resource    string `json:"resource"`
		Subresource string `json:"subresource"`
		Namespace   string `json:"namespace"`
		Name        string `json:"name"`
	} `json:"objectRef"`
	RequestObject struct {
		DryRun []string `json:"dryRun"`
	} `json:"requestObject"`
	ResponseStatus struct {
		Code int `json:"code"`
	} `json:"responseStatus"`
}

func (e auditEvent) write() Write {
	_, rawQuery, _ := strings.Cut(e.RequestURI, "?")
	query, _ := url.ParseQuery(rawQuery) // keeps the parameters that it could read, as the API server does
	return Write{
		Verb:  e.Verb,
		Group: e.ObjectRef.APIGroup, Resource: e.ObjectRef.Resource, Subresource: e.ObjectRef.Subresource,
		Namespace: e.ObjectRef.Namespace, Name: e.ObjectRef.Name,
		UserAgent: e.UserAgent,
		DryRun:    query.Has("dryRun") || len(e.RequestObject.DryRun) > 0,
		Code:      e.ResponseStatus.Code,
	}
}

// Writes returns the mutating requests of clients whose user agent begins with "emco", in the order
// of their arrival since the cluster was created. The list only grows, so the writes of one step
// are what follows the length before it. A write whose effect can be seen is always in the list.
func (c *Cluster) Writes() ([]Write, error) {
	// A request is logged before it is served, but its outcome, and the name in a create,
	// a little after the client has the answer.
	deadline := time.Now().Add(5 * time.Second)
	for {
		writes, settled, err := c.readAuditLog()
		if err != nil || settled || time.Now().After(deadline) {
			return writes, err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (c *Cluster) readAuditLog() (writes []Write, settled bool, err error) {
	log, err := os.ReadFile(c.path(auditLogFile))
	if err != nil {
		return nil, false, err
	}
	position := map[string]int{}
	unanswered := map[string]bool{}
	offset := int64(0)
	for line := range bytes.Lines(log) {
		offset += int64(len(line))
		if !bytes.HasSuffix(line, []byte("\n")) || !bytes.Contains(line, []byte(`"userAgent":"emco`)) {
			continue
		}
		var event auditEvent
		if err := json.Unmarshal(line, &event); err != nil {
			return nil, false, fmt.Errorf("%s: %w", c.path(auditLogFile), err)
		}
		if i, seen := position[event.AuditID]; seen {
			writes[i] = event.write()
			delete(unanswered, event.AuditID)
			continue
		}
		position[event.AuditID] = len(writes)
		writes = append(writes, event.write())
		if offset > c.auditStart.Load() {
			unanswered[event.AuditID] = true
		}
	}
	return writes, len(unanswered) == 0, nil
}

// markAuditLog notes that the requests logged so far will get no more answers.
func (c *Cluster) markAuditLog() {
	if info, err := os.Stat(c.path(auditLogFile)); err == nil {
		c.auditStart.Store(info.Size())
	}
}
