package deployment

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"emco/src/internal/rsyncpb"
)

// recorder is an rsync that has some deployments, of which "busy" is unfinished.
type recorder struct {
	rsyncpb.RsyncClient
	has       []*rsyncpb.Deployment
	forgotten []string
}

func (r *recorder) Deployments(context.Context, *rsyncpb.DeploymentsRequest, ...grpc.CallOption) (*rsyncpb.DeploymentsResponse, error) {
	return &rsyncpb.DeploymentsResponse{Deployments: r.has}, nil
}

func (r *recorder) Report(_ context.Context, request *rsyncpb.ReportRequest, _ ...grpc.CallOption) (*rsyncpb.ReportResponse, error) {
	if request.GetDeployment() == "busy" {
		return &rsyncpb.ReportResponse{Clusters: []*rsyncpb.ClusterReport{{Cluster: site.String()}}}, nil
	}
	return &rsyncpb.ReportResponse{}, nil
}

func (r *recorder) Forget(_ context.Context, request *rsyncpb.ForgetRequest, _ ...grpc.CallOption) (*rsyncpb.ForgetResponse, error) {
	r.forgotten = append(r.forgotten, request.GetDeployment())
	return &rsyncpb.ForgetResponse{}, nil
}

func TestReconcileForgetsOnlyWhatHasProvablyEnded(t *testing.T) {
	f := newFixture(t, 5)
	known, lost, leaving := f.group("known"), f.group("lost"), f.group("leaving")
	f.deploy(known, "a")
	f.deploy(lost, "b")
	f.deploy(leaving, "c")
	require.NoError(t, f.Change(t.Context(), leaving, nil, func(_ context.Context, l *Lifecycle) error {
		l.Terminate()
		return nil
	}))
	rsync := &recorder{has: []*rsyncpb.Deployment{
		{Id: f.load(known).Run.ID, Generation: 1},
		{Id: f.load(leaving).Run.ID, Generation: 2, Empty: true},
		{Id: "ended", Generation: 2, Empty: true},
		{Id: "busy", Generation: 2, Empty: true},
		{Id: "foreign", Generation: 1},
	}}
	f.rsync = rsync

	require.NoError(t, f.reconcile(t.Context()))
	assert.Equal(t, []string{"ended"}, rsync.forgotten)
	assert.True(t, f.load(known).Run.Settled)
	assert.False(t, f.load(lost).Run.Settled, "rsync must be told again")
}

func TestASlowerCourierBringsNoHoldBack(t *testing.T) {
	f := newFixture(t, 5)
	owner := f.group("g")
	f.deploy(owner, "a")
	require.NoError(t, f.Change(t.Context(), owner, nil, func(_ context.Context, l *Lifecycle) error {
		l.Terminate()
		return nil
	}))
	run := f.load(owner).Run
	require.NotEmpty(t, run.Leaving)
	require.NoError(t, f.advance(t.Context(), owner, run, nil))
	require.NoError(t, f.advance(t.Context(), owner, run, []string{site.String()}))
	assert.Empty(t, f.load(owner).Run.Leaving)
}
