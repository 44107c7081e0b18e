package chart

import "context"

// Cluster answers a chart's questions. A render asks only what the chart
// consults, one question at a time and each once, so the questions and their
// answers are all that it knows of the cluster. An error ends the render and
// comes back from Render, wrapped.
//
// The render keeps its worker while it waits, so a Cluster should answer
// promptly and must not use the Pool.
type Cluster func(ctx context.Context, q Question) (Answer, error)

// Topic says what a Question is about.
type Topic string

// The topics.
const (
	Version Topic = "version" // the version of Kubernetes
	HasAPI  Topic = "api"     // whether one entry is among AllAPIs
	AllAPIs Topic = "apis"    // every served group/version and group/version/Kind
	Lookup  Topic = "lookup"  // an object or, without a name, a list
)

// Question is something that a chart wants to know of its cluster. The fields
// hold what the template wrote: a Lookup may give a namespace for a kind that
// has none, which Helm ignores.
type Question struct {
	Topic      Topic  `json:"topic,omitempty"`
	APIVersion string `json:"apiVersion,omitempty"` // for HasAPI, the string given to Has
	Kind       string `json:"kind,omitempty"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name,omitempty"`
}

// Answer holds the fields that belong to the topic of its Question.
type Answer struct {
	Version string   `json:"version,omitempty"` // gitVersion, major and minor as /version gives them
	Major   string   `json:"major,omitempty"`
	Minor   string   `json:"minor,omitempty"`
	Has     bool     `json:"has,omitempty"`
	APIs    []string `json:"apis,omitempty"`
	Found   []byte   `json:"found,omitempty"`   // JSON of the object or list; empty if there is none
	Refusal string   `json:"refusal,omitempty"` // why a lookup was refused; the template fails with it
}
