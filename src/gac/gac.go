// Package gac keeps generic actions: objects that are added to an app, and patches
// of its objects or of those that somebody else has made.
package gac

import (
	"context"

	"emco/src/internal/outbound"
	"emco/src/internal/resource"
	"emco/src/internal/tree"
)

// Labels finds clusters by label.
type Labels interface {
	Labelled(ctx context.Context, provider, label string) ([]tree.Cluster, error)
}

// Service is the generic action controller.
type Service struct {
	db     resource.DB
	labels Labels
	values outbound.Guard
}

// New returns the service, which fetches the values of patches through a guard.
func New(db resource.DB, labels Labels, values outbound.Guard) *Service {
	return &Service{db: db, labels: labels, values: values}
}

// Name implements plugin.Plugin.
func (*Service) Name() string { return "gac" }

// Declare adds the service's routes.
func (s *Service) Declare(resource.Routes) {}
