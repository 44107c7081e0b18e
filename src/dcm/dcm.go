// Package dcm manages logical clouds: the clusters that a project may deploy
// to, and the namespace and identity that it has there.
package dcm

import (
	"cmp"
	"context"
	"net/http"

	"emco/src/internal/deployment"
	"emco/src/internal/fault"
	"emco/src/internal/resource"
	"emco/src/internal/revision"
	"emco/src/internal/status"
	"emco/src/internal/store"
	"emco/src/internal/tree"
)

// Clusters knows the registered clusters.
type Clusters interface {
	Exists(ctx context.Context, cluster tree.Cluster) (bool, error)
}

// Service is the logical cloud manager.
type Service struct {
	db          resource.DB
	deployments *deployment.Manager
	clusters    Clusters
}

// New returns the service.
func New(db resource.DB, deployments *deployment.Manager, clusters Clusters) *Service {
	return &Service{db: db, deployments: deployments, clusters: clusters}
}

// Declare adds the service's routes.
func (s *Service) Declare(routes resource.Routes) {
	resource.Serve(routes, clouds, resource.Hooks[cloud]{BeforeWrite: s.beforeCloud, BeforeDelete: s.deployments.Retire})
	resource.Serve(routes, references, resource.Hooks[reference]{
		BeforeWrite: func(ctx context.Context, c resource.Change[reference]) error {
			if c.Old != nil && c.Old.Spec.cluster() == c.New.Spec.cluster() {
				return nil
			}
			return s.requireIdle(ctx, c.Key, "its clusters")
		},
		BeforeDelete: func(ctx context.Context, key store.Key) error { return s.requireIdle(ctx, key, "its clusters") },
	})
	routes.Action(http.MethodPost, tree.CloudPath, "instantiate", s.instantiate)
	routes.Action(http.MethodPost, tree.CloudPath, "terminate", s.terminate)
	routes.Action(http.MethodGet, tree.CloudPath, "status", s.status)
}

// Reach returns the namespace and the clusters of an instantiated cloud.
func (s *Service) Reach(ctx context.Context, name tree.Cloud) (namespace string, clusters []tree.Cluster, err error) {
	item, err := clouds.Get(ctx, s.db, name.Key())
	if fault.NotFound.Is(err) {
		return "", nil, fault.Invalid.Errorf("logical cloud %q does not exist in project %q", name.Name, name.Project)
	}
	if err != nil {
		return "", nil, err
	}
	l, err := s.deployments.Load(ctx, name.Key())
	if err != nil {
		return "", nil, err
	}
	if !l.Live() {
		return "", nil, fault.Conflict.Errorf("logical cloud %q is %s: instantiate it first", name.Name, l.State())
	}
	docs, err := references.Docs(ctx, s.db, name.Key())
	for _, doc := range docs {
		clusters = append(clusters, doc.Spec.cluster())
	}
	return item.Doc.Spec.Namespace, clusters, err
}

func (s *Service) beforeCloud(ctx context.Context, c resource.Change[cloud]) error {
	spec := &c.New.Spec
	if c.Old != nil {
		spec.Level = cmp.Or(spec.Level, c.Old.Spec.Level)
	}
	if spec.Level = cmp.Or(spec.Level, tenantLevel); spec.Level == adminLevel {
		if cmp.Or(spec.Namespace, adminNamespace) != adminNamespace {
			fault.Warn(ctx, "spec.namespace: a logical cloud of level 0 uses %q, not %q", adminNamespace, spec.Namespace)
		}
		spec.Namespace = adminNamespace
	}
	if c.Old == nil || c.Old.Spec.Level == spec.Level {
		return nil
	}
	return s.requireIdle(ctx, c.Key, "its level")
}

func (s *Service) requireIdle(ctx context.Context, key store.Key, what string) error {
	name := tree.CloudOf(key)
	l, err := s.deployments.Load(ctx, name.Key())
	if err == nil && l.Live() {
		return fault.Conflict.Errorf("logical cloud %q is instantiated: terminate it before changing %s", name.Name, what)
	}
	return err
}

func (s *Service) instantiate(r *resource.Request) (*resource.Reply, error) {
	return resource.Empty(http.StatusAccepted, s.deployments.Change(r.Context(), r.Key, nil, func(ctx context.Context, l *deployment.Lifecycle) error {
		if l.Live() {
			return fault.Conflict.Errorf("logical cloud %q is already instantiated", r.Key.Name())
		}
		if err := s.checkUsable(ctx, r.Key); err != nil {
			return err
		}
		// An admin cloud puts nothing on its clusters.
		draft := revision.Draft{Deployment: l.NextID()}
		sealed, err := draft.Seal(ctx, s.db.ID)
		if err != nil {
			return err
		}
		l.Want(deployment.Instantiated, deployment.Revision{Deployment: draft.Deployment, Content: sealed.ID}, sealed.Content)
		return sealed.Save(ctx, s.db.Store)
	}))
}

func (s *Service) checkUsable(ctx context.Context, key store.Key) error {
	item, err := clouds.Get(ctx, s.db, key)
	if err != nil {
		return err
	}
	docs, err := references.Docs(ctx, s.db, key)
	if err != nil {
		return err
	}
	if len(docs) == 0 {
		return fault.Invalid.Errorf("logical cloud %q has no cluster references", key.Name())
	}
	for _, doc := range docs {
		exists, err := s.clusters.Exists(ctx, doc.Spec.cluster())
		if err != nil {
			return err
		}
		if !exists {
			return fault.Invalid.Errorf("cluster reference %q names the cluster %s, which is not registered", doc.Metadata.Name, doc.Spec.cluster())
		}
	}
	if item.Doc.Spec.Level != adminLevel {
		return fault.Unsupported.Errorf(`logical clouds of level 1 cannot be instantiated: set spec.level to "0"`)
	}
	return nil
}

func (s *Service) terminate(r *resource.Request) (*resource.Reply, error) {
	return resource.Empty(http.StatusOK, fault.Await(r.Context(), func() error {
		return s.deployments.Change(r.Context(), r.Key, nil, func(ctx context.Context, l *deployment.Lifecycle) error {
			if !l.Live() {
				return fault.Conflict.Errorf("logical cloud %q is %s, not instantiated", r.Key.Name(), l.State())
			}
			if err := s.deployments.RequireFree(ctx, r.Key, r.Key); err != nil {
				return err
			}
			l.Terminate()
			return nil
		})
	}))
}

func (s *Service) status(r *resource.Request) (*resource.Reply, error) {
	answer, err := status.Ask(r, s.deployments, s.db)
	if err != nil {
		return nil, err
	}
	// Only EMCO 22 has this route, so it has that dialect's spelling.
	return resource.JSON(http.StatusOK, struct {
		Project string           `json:"project"`
		Name    string           `json:"name"`
		States  status.States    `json:"states"`
		Status  deployment.Phase `json:"deployedStatus,omitempty"`
	}{tree.CloudOf(r.Key).Project, r.Key.Name(), answer.Overall.States, answer.Overall.Status})
}
