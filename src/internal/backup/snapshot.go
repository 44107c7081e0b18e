package backup

import (
	"context"
	"maps"
	"slices"
	"strings"

	"emco/src/internal/resource"
	"emco/src/internal/store"
	"emco/src/internal/tree"
)

// snapshot reads the records under the locks of all projects and providers.
// One that appeared too late to be locked is younger than the backup, and left
// out; if the others refer to it, all are read again.
func snapshot(ctx context.Context, db resource.DB) ([]store.Record, error) {
	roots := map[store.Key]bool{"": true}
	err := db.Scan(ctx, func(r store.Record) error {
		roots[rootOf(r.Key)] = true
		return nil
	})
	for err == nil {
		var records []store.Record
		young := map[store.Key]bool{}
		locks := slices.DeleteFunc(slices.Collect(maps.Keys(roots)), func(root store.Key) bool { return root == "" })
		err = db.Locked(ctx, locks, func(ctx context.Context) error {
			return db.Scan(ctx, func(r store.Record) error {
				if root := rootOf(r.Key); roots[root] {
					records = append(records, r)
				} else {
					young[root] = true
				}
				return context.Cause(ctx)
			})
		})
		refersToYoung := func(r store.Record) bool {
			return slices.ContainsFunc(r.Refs, func(ref store.Key) bool { return young[rootOf(ref)] })
		}
		if err == nil && !slices.ContainsFunc(records, refersToYoung) {
			return records, nil
		}
		maps.Copy(roots, young)
	}
	return nil, err
}

// rootOf returns the project or provider whose lock guards a key, or "". What
// belongs to a resource has its key after a prefix, as in /lifecycles/projects/p.
func rootOf(key store.Key) store.Key {
	segments := strings.SplitN(string(key), "/", 5)
	for i := 1; i <= 2 && i+1 < len(segments); i++ {
		if segments[i] == "projects" || segments[i] == "cluster-providers" {
			return tree.Root(store.Key("").Child(segments[i:]...))
		}
	}
	return ""
}
