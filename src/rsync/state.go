package rsync

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"emco/src/internal/etcd"
	"emco/src/internal/rsyncpb"
	"emco/src/internal/store"
	"emco/src/internal/tree"
	"emco/src/rsync/internal/kube"
	"emco/src/rsync/internal/plan"
)

const (
	wantsPrefix   = "/emco/rsync/wants/"   // + deployment
	factsPrefix   = "/emco/rsync/facts/"   // + cluster
	ledgersPrefix = "/emco/rsync/ledgers/" // + deployment/cluster
)

// want is what a deployment wants. It is never changed, only replaced.
type want struct {
	Generation int64                 `json:"generation"`
	Revision   string                `json:"revision,omitempty"`
	Owner      store.Key             `json:"owner"`
	Tenant     store.Key             `json:"tenant,omitempty"`
	Goals      map[tree.Cluster]goal `json:"goals,omitempty"`
	// Waiting has the apps of the clusters whose goal is not known yet.
	Waiting  map[tree.Cluster][]string `json:"waiting,omitempty"`
	Rollback bool                      `json:"rollback,omitempty"`
	NoHooks  bool                      `json:"noHooks,omitempty"`
	Attempt  int64                     `json:"attempt,omitempty"`
	Stopped  bool                      `json:"stopped,omitempty"`
}

// goal is what is wanted on one cluster. The zero value wants nothing.
type goal struct {
	List      store.BlobID `json:"list,omitempty"`
	Namespace string       `json:"namespace,omitempty"`
}

// ledger is a deployment's inventory of one cluster, with the goal that it was
// last planned for. It is never changed, only replaced.
type ledger struct {
	Goal      goal           `json:"goal"`
	Done      bool           `json:"done,omitempty"`
	Inventory plan.Inventory `json:"inventory"`
	// Revision is the one that it was last planned for, and Reached the last that was done.
	Revision string `json:"revision,omitempty"`
	Reached  string `json:"reached,omitempty"`
}

// blank reports whether the ledger has nothing to remember.
func (l ledger) blank() bool {
	return l.Goal == goal{} && len(l.Inventory.Items) == 0 && len(l.Inventory.Kept) == 0 && len(l.Inventory.Apps) == 0
}

func wantOf(request *rsyncpb.WantRequest) (want, error) {
	w := want{
		Generation: request.GetGeneration(), Revision: request.GetRevision(), Owner: store.Key(request.GetOwner()),
		Stopped: request.GetStopped(), NoHooks: request.GetNoHooks(), Rollback: request.GetRollback(), Attempt: request.GetAttempt(),
		Tenant: store.Key(request.GetTenant()),
		Goals:  map[tree.Cluster]goal{}, Waiting: map[tree.Cluster][]string{},
	}
	if id := request.GetDeployment(); id == "" || strings.ContainsAny(id, "/-") || w.Generation < 1 {
		return w, errors.New("a deployment needs an id without '/' or '-', and a generation above zero")
	}
	for _, target := range request.GetTargets() {
		cluster, err := tree.ParseCluster(target.GetCluster())
		if err != nil {
			return w, err
		}
		if len(target.GetWaiting()) > 0 {
			w.Waiting[cluster] = target.GetWaiting()
			continue
		}
		if target.GetList() == "" || target.GetNamespace() == "" {
			return w, fmt.Errorf("the target %s needs a list and a namespace", cluster)
		}
		w.Goals[cluster] = goal{List: store.BlobID(target.GetList()), Namespace: target.GetNamespace()}
	}
	return w, nil
}

// state is rsync's part of etcd. Writes fail once the lock is lost.
type state struct {
	etcd  *etcd.Client
	fence clientv3.Cmp
}

func ledgerKey(deployment string, cluster tree.Cluster) string {
	return ledgersPrefix + deployment + "/" + cluster.String()
}

func put[T want | ledger | kube.Facts](ctx context.Context, s state, key string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return s.etcd.PutValue(ctx, key, data, s.fence)
}

func (s state) delete(ctx context.Context, key string) error {
	return s.etcd.DeleteValue(ctx, key, s.fence)
}

// each visits the values below prefix, by the rest of their keys.
func each[T want | ledger | kube.Facts](ctx context.Context, s state, prefix string, visit func(name string, value T) error) error {
	return s.etcd.Values(ctx, prefix, func(key string, data []byte) error {
		var value T
		if err := json.Unmarshal(data, &value); err != nil {
			return fmt.Errorf("%s in etcd: %w", key, err)
		}
		return visit(strings.TrimPrefix(key, prefix), value)
	})
}
