package clm

import (
	"emco/src/internal/fault"
	"emco/src/internal/resource"
)

// clusterDocument has a spec in EMCO 22 only, and that is always blank.
type clusterDocument struct {
	resource.Plain
	Spec struct {
		GitOps gitOps `json:"gitOps"`
	} `json:"spec" v21:"-"`
}

type gitOps struct {
	Type      string `json:"gitOpsType"`
	Reference string `json:"gitOpsReferenceObject"`
	Resource  string `json:"gitOpsResourceObject"`
}

var _ resource.Partial = clusterDocument{}

// Supported implements resource.Partial.
func (c clusterDocument) Supported() error {
	if c.Spec.GitOps != (gitOps{}) {
		return fault.Unsupported.Errorf("spec.gitOps: GitOps clusters are not built here: leave it out, and upload a kubeconfig")
	}
	return nil
}
