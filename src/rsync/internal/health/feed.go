package health

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"emco/src/internal/revision"
	"emco/src/rsync/internal/kube"
	"emco/src/rsync/internal/plan"
)

// feed is one watch with what it has seen. It is its reflector's source and store.
type feed struct {
	topic
	connect Connect
	notify  Notify
	changes *atomic.Uint64
	// begun ends the turn in which the watch began.
	begun func()
	stop  context.CancelFunc
	users int // guarded by the hub

	mu sync.Mutex
	// stale says why the sights cannot be trusted just now.
	stale   error
	version uint64
	sights  map[string]sight
	filed   map[plan.ID]map[string]bool
}

func (f *feed) selecting(options metav1.ListOptions) metav1.ListOptions {
	if f.warnings {
		options.FieldSelector = "type=Warning"
	} else {
		options.LabelSelector = revision.Label
	}
	return options
}

func (f *feed) ListWithContext(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	defer f.begun()
	cluster, err := f.connect(ctx, f.cluster)
	if err != nil {
		return nil, f.distrust(err)
	}
	list, err := cluster.Glance(ctx, f.kind, f.namespace, f.selecting(options))
	if err != nil {
		return nil, f.distrust(err)
	}
	return list, nil
}

func (f *feed) WatchWithContext(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	cluster, err := f.connect(ctx, f.cluster)
	if err != nil {
		return nil, f.distrust(err)
	}
	w, err := cluster.Watch(ctx, f.kind, f.namespace, f.selecting(options))
	if err != nil {
		return nil, f.distrust(err)
	}
	return w, nil
}

func (f *feed) List(options metav1.ListOptions) (runtime.Object, error) {
	return f.ListWithContext(context.Background(), options)
}

func (f *feed) Watch(options metav1.ListOptions) (watch.Interface, error) {
	return f.WatchWithContext(context.Background(), options)
}

// IsWatchListSemanticsUnSupported keeps the reflector to list, then watch, which
// every version of Kubernetes has.
func (f *feed) IsWatchListSemanticsUnSupported() bool { return true }

// distrust marks the sights stale. The error that it returns is one that the
// reflector does not recognise, so that it lists again, which clears the mark.
func (f *feed) distrust(err error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stale = err
	f.changes.Add(1)
	return errors.New(err.Error())
}

func (f *feed) Add(object any) error { return f.Update(object) }

func (f *feed) Update(object any) error {
	f.change(object.(*unstructured.Unstructured), true)
	return nil
}

func (f *feed) Delete(object any) error {
	f.change(object.(*unstructured.Unstructured), false)
	return nil
}

func (f *feed) change(object *unstructured.Unstructured, exists bool) {
	s := sightOf(object, f.topic)
	f.mu.Lock()
	changed := !exists || f.sights[s.id.Name].Trace != s.Trace
	if f.drop(s.id.Name); exists {
		f.keep(s)
	}
	f.version = kube.Version(object.GetResourceVersion())
	f.changes.Add(1)
	f.mu.Unlock()
	if changed && !f.warnings {
		f.notify(f.cluster.Cluster, s.id)
	}
}

func (f *feed) Replace(objects []any, version string) error {
	sights := make([]sight, len(objects))
	for i, object := range objects {
		sights[i] = sightOf(object.(*unstructured.Unstructured), f.topic)
	}
	defer f.notify(f.cluster.Cluster, plan.ID{})
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stale, f.version, f.sights, f.filed = nil, kube.Version(version), map[string]sight{}, map[plan.ID]map[string]bool{}
	f.changes.Add(1)
	for _, s := range sights {
		f.keep(s)
	}
	return nil
}

func (f *feed) Resync() error { return nil }

func (f *feed) keep(s sight) {
	f.sights[s.id.Name] = s
	for _, id := range s.about {
		if f.filed[id] == nil {
			f.filed[id] = map[string]bool{}
		}
		f.filed[id][s.id.Name] = true
	}
}

func (f *feed) drop(name string) {
	for _, id := range f.sights[name].about {
		if delete(f.filed[id], name); len(f.filed[id]) == 0 {
			delete(f.filed, id)
		}
	}
	delete(f.sights, name)
}

// get returns one sight, which is blank if the object is absent.
func (f *feed) get(name string) (sight, error) {
	if f == nil {
		return sight{}, errStarting
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.sights[name], f.stale
}

// filedUnder returns the sights that are about id, by name.
func (f *feed) filedUnder(id plan.ID) (sights []sight, err error) {
	if f == nil {
		return nil, errStarting
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stale != nil {
		return nil, f.stale
	}
	for _, name := range slices.Sorted(maps.Keys(f.filed[id])) {
		sights = append(sights, f.sights[name])
	}
	return sights, nil
}
