package export

import (
	"context"
	"maps"
	"slices"
)

// noteClusters records every provider and cluster that a spec names. A label
// adds no cluster: it can select only among those of a logical cloud.
func (e *exporter) noteClusters(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			e.noteClusters(item)
		}
	case spec:
		if provider := text(value, "cluster-provider", "provider-name", "clusterProvider"); provider != "" {
			names := e.referred[provider]
			if cluster := text(value, "cluster-name", "cluster"); cluster != "" {
				names = appendNew(names, cluster)
			}
			e.referred[provider] = names
		}
		for _, field := range value {
			e.noteClusters(field)
		}
	}
}

func (e *exporter) readClusters(ctx context.Context) {
	for _, name := range slices.Sorted(maps.Keys(e.referred)) {
		provider, err := e.item(ctx, top("cluster-providers"), name)
		if err != nil {
			e.gapf("the cluster provider %q and its clusters: %v", name, err)
			continue
		}
		e.add(clusterStage, provider)
		for _, cluster := range slices.Sorted(slices.Values(e.referred[name])) {
			e.readCluster(ctx, provider, cluster)
		}
	}
}

func (e *exporter) readCluster(ctx context.Context, provider object, name string) {
	cluster, err := e.item(ctx, provider.below("clusters"), name)
	if err != nil {
		e.gapf("the cluster %q of %s: %v", name, provider.at, err)
		return
	}
	if gitOps, _ := cluster.Spec["gitOps"].(spec); text(gitOps, "gitOpsType") != "" {
		e.gapf("%s: export does not cover GitOps clusters", cluster.at)
		return
	}
	delete(cluster.Spec, "gitOps")
	if !e.addUpload(ctx, clusterStage, cluster, kubeconfigFile(provider.Metadata.Name, name)) {
		return
	}
	e.addAll(ctx, clusterStage, cluster, "labels")
	e.addAll(ctx, clusterStage, cluster, "kv-pairs")
	networks := len(e.addAll(ctx, clusterStage, cluster, "networks"))
	networks += len(e.addAll(ctx, clusterStage, cluster, "provider-networks"))
	if networks > 0 {
		e.networked = append(e.networked, cluster)
	}
}
