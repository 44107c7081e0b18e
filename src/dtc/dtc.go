// Package dtc keeps traffic intents, and turns them into network policies.
package dtc

import (
	"context"

	"emco/src/internal/resource"
	"emco/src/internal/tree"
)

// Labels finds clusters by label.
type Labels interface {
	Labelled(ctx context.Context, provider, label string) ([]tree.Cluster, error)
}

// Service is the distributed traffic controller.
type Service struct {
	db     resource.DB
	labels Labels
}

// New returns the service.
func New(db resource.DB, labels Labels) *Service { return &Service{db: db, labels: labels} }

// Name implements plugin.Plugin.
func (*Service) Name() string { return "dtc" }

// Declare adds the service's routes.
func (s *Service) Declare(resource.Routes) {}
