package rsync

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"emco/src/internal/rsyncpb"
	"emco/src/internal/store"
	"emco/src/internal/tree"
)

// Resources implements rsyncpb.RsyncServer.
func (s *Service) Resources(ctx context.Context, request *rsyncpb.ResourcesRequest) (*rsyncpb.ResourcesResponse, error) {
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
	response := &rsyncpb.ResourcesResponse{}
	for _, kind := range request.GetKinds() {
		resource, err := cluster.Resource(ctx, schema.FromAPIVersionAndKind(kind.GetApiVersion(), kind.GetKind()))
		if err != nil {
			return nil, unavailable(err)
		}
		response.Resources = append(response.Resources, &rsyncpb.Resource{Name: resource.Name, Namespaced: resource.Namespaced})
	}
	return response, nil
}
