package rsync

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"emco/src/internal/rsyncpb"
)

// Resources implements rsyncpb.RsyncServer.
func (s *Service) Resources(ctx context.Context, request *rsyncpb.ResourcesRequest) (*rsyncpb.ResourcesResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	cluster, err := s.connect(ctx, request.GetCluster(), request.GetTenant())
	if err != nil {
		return nil, err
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
