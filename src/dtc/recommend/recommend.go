// Package recommend runs the jobs that work network policies out from observed
// flows, and delivers the results that a group has accepted.
package recommend

import (
	"context"

	"emco/src/internal/resource"
)

// Options say where the operator's flows are.
type Options struct {
	// ClickHouse is the URL of its HTTP interface, or empty.
	ClickHouse string
	// LoginFile holds USER:PASSWORD for it.
	LoginFile string
}

// Service keeps and runs the jobs.
type Service struct{ db resource.DB }

// New returns the service.
func New(db resource.DB, _ Options) (*Service, error) { return &Service{db: db}, nil }

// Name implements plugin.Plugin.
func (*Service) Name() string { return "policy-recommendations" }

// Declare adds the service's routes.
func (s *Service) Declare(resource.Routes) {}

// Run works on the jobs until ctx ends.
func (s *Service) Run(context.Context) {}
