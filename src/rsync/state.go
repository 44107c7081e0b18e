package rsync

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	clientv3 "go.etcd.io/etcd/client/v3"

	"emco/src/internal/etcd"
	"emco/src/internal/rsyncpb"
	"emco/src/internal/store"
	"emco/src/internal/tree"
	"emco/src/rsync/internal/foreign"
	"emco/src/rsync/internal/kube"
	"emco/src/rsync/internal/plan"
)

const (
	wantsPrefix   = "/emco/rsync/wants/"   // + deployment
	factsPrefix   = "/emco/rsync/facts/"   // + cluster
	ledgersPrefix = "/emco/rsync/ledgers/" // + shard/deployment/cluster
)

// want is what a deployment wants. It is never changed, only replaced.
type want struct {
	Generation int64                 `json:"generation"`
	Revision   string                `json:"revision,omitempty"`
	Owner      store.Key             `json:"owner"`
	Tenant     store.Key             `json:"tenant,omitempty"`
	Goals      map[tree.Cluster]goal `json:"goals,omitempty"`
	// Waiting has the apps of the clusters whose goal is not known yet.
	Waiting     map[tree.Cluster][]string `json:"waiting,omitempty"`
	Rollback    bool                      `json:"rollback,omitzero"`
	NoHooks     bool                      `json:"noHooks,omitzero"`
	Attempt     int64                     `json:"attempt,omitzero"`
	Stopped     bool                      `json:"stopped,omitzero"`
	ReportDrift bool                      `json:"reportDrift,omitzero"`
	Abandoned   []tree.Cluster            `json:"abandoned,omitempty"`
	// Forgotten marks what remains of a want for a while, so that a late copy of
	// an old call cannot bring the deployment back.
	Forgotten time.Time `json:"forgotten,omitzero"`
}

func (w want) forgotten() bool { return !w.Forgotten.IsZero() }

func (w want) supersedes(old want) bool {
	return w.Generation > old.Generation || (w.Generation == old.Generation && w.forgotten() && !old.forgotten())
}

// share is a want as it concerns one cluster.
type share struct {
	goal goal
	// waiting has the apps of a cluster whose goal is not known yet.
	waiting []string
	// discarded is set if the inventory is to be dropped.
	discarded bool
}

func (w want) shareOf(cluster tree.Cluster) share {
	return share{w.Goals[cluster], w.Waiting[cluster], w.forgotten() || slices.Contains(w.Abandoned, cluster)}
}

// reachedBy reports whether a ledger says that its cluster is as wanted.
func (s *share) reachedBy(l *ledger) bool {
	return l.Goal == s.goal && (l.Done || l.blank()) && s.waiting == nil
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
	Done      bool           `json:"done,omitzero"`
	Inventory plan.Inventory `json:"inventory"`
	Patched   foreign.State  `json:"patched,omitzero"`
	// Revision is the one that it was last planned for, and Reached the last that was done.
	Revision string `json:"revision,omitempty"`
	Reached  string `json:"reached,omitempty"`
}

// blank reports whether the ledger has nothing to remember.
func (l ledger) blank() bool {
	return l.Goal == goal{} && len(l.Inventory.Items) == 0 && len(l.Inventory.Kept) == 0 && len(l.Inventory.Apps) == 0 && l.Patched.Blank()
}

func wantOf(request *rsyncpb.WantRequest) (want, error) {
	w := want{
		Generation: request.GetGeneration(), Revision: request.GetRevision(), Owner: store.Key(request.GetOwner()),
		Stopped: request.GetStopped(), NoHooks: request.GetNoHooks(), Rollback: request.GetRollback(), Attempt: request.GetAttempt(),
		Tenant: store.Key(request.GetTenant()), ReportDrift: request.GetReportDrift(),
		Goals: map[tree.Cluster]goal{}, Waiting: map[tree.Cluster][]string{},
	}
	if id := request.GetDeployment(); id == "" || strings.ContainsAny(id, "/-") || w.Generation < 1 {
		return w, errors.New("a deployment needs an id without '/' or '-', and a generation above zero")
	}
	var err error
	if w.Abandoned, err = parseClusters(request.GetAbandoned()); err != nil {
		return w, err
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

func parseClusters(names []string) (clusters []tree.Cluster, err error) {
	clusters = make([]tree.Cluster, len(names))
	for i, name := range names {
		if clusters[i], err = tree.ParseCluster(name); err != nil {
			return nil, err
		}
	}
	return clusters, nil
}

func ledgersOf(shard int) string { return fmt.Sprintf("%s%02d/", ledgersPrefix, shard) }

func ledgerKey(deployment string, cluster tree.Cluster) string {
	return ledgersOf(shardOf(cluster)) + deployment + "/" + cluster.String()
}

type stored interface{ want | ledger | kube.Facts }

func put[T stored](ctx context.Context, db *etcd.Client, key string, value T, fence clientv3.Cmp) error {
	data, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return db.PutValue(ctx, key, data, fence)
}

// get reads a value, which is blank if there is none. unchanged is a fence for replacing it.
func get[T stored](ctx context.Context, db *etcd.Client, key string) (value T, unchanged clientv3.Cmp, err error) {
	data, unchanged, err := db.Value(ctx, key)
	if err == nil {
		value, err = decode[T](key, data)
	}
	return value, unchanged, err
}

func decode[T stored](key string, data []byte) (value T, err error) {
	if data == nil {
		return value, nil
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return value, fmt.Errorf("%s in etcd: %w", key, err)
	}
	return value, nil
}

// eachLedger visits the stored ledgers below prefix.
func eachLedger(ctx context.Context, db *etcd.Client, prefix string, visit func(deployment string, cluster tree.Cluster, l ledger)) error {
	return db.Values(ctx, prefix, func(key string, data []byte) error {
		l, err := decode[ledger](key, data)
		if err != nil {
			return err
		}
		cluster, err := tree.ParseCluster(path.Base(key))
		if err == nil {
			visit(path.Base(path.Dir(key)), cluster, l)
		}
		return err
	})
}
