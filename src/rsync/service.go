// Package rsync delivers revisions. It is the only code that talks to clusters,
// and it is level-triggered: install, update, rollback and terminate are all
// "move each cluster toward what is wanted there".
package rsync

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"emco/src/internal/etcd"
	"emco/src/internal/kubeconfig"
	"emco/src/internal/revision"
	"emco/src/internal/rsyncpb"
	"emco/src/internal/store"
	"emco/src/internal/tree"
)

// Credentials gives the kubeconfig of a cluster.
type Credentials interface {
	Kubeconfig(ctx context.Context, access tree.Access) ([]byte, error)
}

// Service is the gRPC service. It answers while Run is working.
type Service struct {
	rsyncpb.UnimplementedRsyncServer

	etcd        *etcd.Client
	revisions   *revision.Reader
	clusters    *pool
	hookTimeout time.Duration
	engine      atomic.Pointer[engine]
}

// New returns a service that keeps its state in etcd and reads manifests from blobs.
func New(state *etcd.Client, blobs revision.Blobs, credentials Credentials, policy kubeconfig.Policy, hookTimeout time.Duration) *Service {
	return &Service{etcd: state, revisions: revision.NewReader(blobs), clusters: newPool(credentials, policy), hookTimeout: hookTimeout}
}

// Run delivers until ctx ends. One process does so at a time: another one waits
// for its lock, and takes over from the state in etcd.
func (s *Service) Run(ctx context.Context) {
	for ctx.Err() == nil {
		if err := s.term(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("rsync cannot work, and will try again", "error", err)
			select {
			case <-ctx.Done():
			case <-time.After(time.Second):
			}
		}
	}
}

func (s *Service) term(ctx context.Context) error {
	lock, err := s.etcd.Lock(ctx, "rsync")
	if err != nil {
		return err
	}
	defer lock.Unlock()
	e := newEngine(lock.Context(), state{s.etcd, lock.Held()}, s.revisions, s.clusters, s.hookTimeout)
	if err := e.resume(); err != nil {
		return err
	}
	s.engine.Store(e)
	<-lock.Context().Done()
	s.engine.Store(nil)
	e.drain()
	return context.Cause(lock.Context())
}

// Ready fails unless the service is delivering.
func (s *Service) Ready(context.Context) error {
	if s.engine.Load() == nil {
		return errWaiting
	}
	return nil
}

var errWaiting = errors.New("rsync is waiting for its lock in etcd")

func (s *Service) current() (*engine, error) {
	if e := s.engine.Load(); e != nil {
		return e, nil
	}
	return nil, unavailable(errWaiting)
}

// Want implements rsyncpb.RsyncServer.
func (s *Service) Want(_ context.Context, request *rsyncpb.WantRequest) (*rsyncpb.WantResponse, error) {
	want, err := wantOf(request)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	e, err := s.current()
	if err != nil {
		return nil, err
	}
	return &rsyncpb.WantResponse{}, unavailable(e.want(request.GetDeployment(), want))
}

// Forget implements rsyncpb.RsyncServer.
func (s *Service) Forget(ctx context.Context, request *rsyncpb.ForgetRequest) (*rsyncpb.ForgetResponse, error) {
	e, err := s.current()
	if err != nil {
		return nil, err
	}
	return &rsyncpb.ForgetResponse{}, unavailable(e.forget(ctx, request.GetDeployment()))
}

// Follow implements rsyncpb.RsyncServer.
func (s *Service) Follow(request *rsyncpb.FollowRequest, stream rsyncpb.Rsync_FollowServer) error {
	e, err := s.current()
	if err != nil {
		return err
	}
	for {
		progress, changed, ok := e.progress(request.GetDeployment())
		if !ok {
			return errUnknown
		}
		if err := stream.Send(progress); err != nil {
			return err
		}
		// A message lists the unfinished clusters, so many mean fewer messages.
		pause := time.After(time.Duration(len(progress.GetUnfinished())) * time.Millisecond)
		select {
		case <-changed:
			<-pause
		case <-e.ctx.Done():
			return status.Error(codes.Unavailable, "rsync has stopped")
		case <-stream.Context().Done():
			return status.FromContextError(stream.Context().Err()).Err()
		}
	}
}

// Report implements rsyncpb.RsyncServer.
func (s *Service) Report(ctx context.Context, request *rsyncpb.ReportRequest) (*rsyncpb.ReportResponse, error) {
	e, err := s.current()
	if err != nil {
		return nil, err
	}
	view, ok := e.view(request.GetDeployment())
	if !ok {
		return nil, errUnknown
	}
	report, err := e.report(ctx, view, request.GetLive())
	return report, unavailable(err)
}

// Fetch implements rsyncpb.RsyncServer.
func (s *Service) Fetch(ctx context.Context, request *rsyncpb.FetchRequest) (*rsyncpb.FetchResponse, error) {
	cluster, err := tree.ParseCluster(request.GetCluster())
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	objects, err := s.clusters.fetch(ctx, tree.Access{Cluster: cluster, Tenant: store.Key(request.GetTenant())}, request.GetObjects())
	return &rsyncpb.FetchResponse{Objects: objects}, unavailable(err)
}

// Preview implements rsyncpb.RsyncServer.
func (s *Service) Preview(ctx context.Context, request *rsyncpb.PreviewRequest) (*rsyncpb.PreviewResponse, error) {
	want, err := wantOf(request.GetWant())
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	e, err := s.current()
	if err != nil {
		return nil, err
	}
	unsaved := map[store.BlobID][]byte{}
	for id, data := range request.GetBlobs() {
		unsaved[store.BlobID(id)] = data
	}
	clusters, err := e.preview(ctx, request.GetWant().GetDeployment(), want, s.revisions.With(unsaved))
	return &rsyncpb.PreviewResponse{Clusters: clusters}, unavailable(err)
}

// Facts implements rsyncpb.RsyncServer.
func (s *Service) Facts(ctx context.Context, request *rsyncpb.FactsRequest) (*rsyncpb.FactsResponse, error) {
	e, err := s.current()
	if err != nil {
		return nil, err
	}
	clusters := make([]tree.Cluster, len(request.GetClusters()))
	for i, name := range request.GetClusters() {
		if clusters[i], err = tree.ParseCluster(name); err != nil {
			return nil, status.Error(codes.InvalidArgument, err.Error())
		}
	}
	return e.factsOf(ctx, clusters, store.Key(request.GetTenant())), nil
}

// Lookup implements rsyncpb.RsyncServer.
func (s *Service) Lookup(ctx context.Context, request *rsyncpb.LookupRequest) (*rsyncpb.LookupResponse, error) {
	name, err := tree.ParseCluster(request.GetCluster())
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	cluster, err := s.clusters.get(ctx, tree.Access{Cluster: name, Tenant: store.Key(request.GetTenant())})
	if err != nil {
		return nil, unavailable(err)
	}
	o := request.GetObject()
	found, refusal, err := cluster.Lookup(ctx, schema.FromAPIVersionAndKind(o.GetApiVersion(), o.GetKind()), o.GetNamespace(), o.GetName())
	return &rsyncpb.LookupResponse{Found: found, Refusal: refusal}, unavailable(err)
}

// Sign implements rsyncpb.RsyncServer.
func (s *Service) Sign(ctx context.Context, request *rsyncpb.SignRequest) (*rsyncpb.SignResponse, error) {
	name, err := tree.ParseCluster(request.GetCluster())
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	cluster, err := s.clusters.get(ctx, tree.Access{Cluster: name})
	if err != nil {
		return nil, unavailable(err)
	}
	certificate, err := cluster.Sign(ctx, request.GetRequest())
	return &rsyncpb.SignResponse{Certificate: certificate}, unavailable(err)
}

var errUnknown = status.Error(codes.NotFound, "rsync does not know this deployment")

func unavailable(err error) error {
	if err == nil {
		return nil
	}
	return status.Error(codes.Unavailable, err.Error())
}
