// All clusters, those that do not answer first.

import { at, get } from "./api.js";
import { h } from "./dom.js";
import { badge, byName, code, count, empty, link, matches, noMatch, paged, search, sentence, table } from "./parts.js";

// clusterPage takes provider+cluster.
export const clusterPage = (name) => `/ui/clusters/${name.split("+").map(encodeURIComponent).join("/")}`;

async function clustersOf(provider) {
  const path = at`/cluster-providers/${provider}`;
  const [clusters, answers] = await Promise.all([get(`${path}/clusters?withLabels=true`), get(`${path}/reachability`)]);
  const answerOf = new Map(answers.map((answer) => [answer.cluster, answer]));
  return clusters.map(({ metadata, labels }) => ({ ...answerOf.get(metadata.name), ...metadata, provider, labels: (labels ?? []).map((label) => label.clusterLabel) }));
}

const row = (cluster) => ({
  key: `${cluster.provider}+${cluster.name}`,
  cells: [
    [link(clusterPage(`${cluster.provider}+${cluster.name}`), cluster.name), cluster.description && h("small", null, cluster.description)],
    cluster.provider,
    [badge(cluster.reachable ? "Reachable" : "Unreachable"), cluster.reason && h("small", null, sentence(cluster.reason))],
    cluster.version,
    cluster.labels.map((label) => h("span", { class: "tag" }, label)),
  ],
});

export const clustersView = (page) => ({
  title: "Clusters",
  every: 10_000,
  async load() {
    const clusters = await Promise.all((await get("/cluster-providers")).map((provider) => clustersOf(provider.metadata.name)));
    return clusters.flat().sort((a, b) => a.reachable - b.reachable || byName(a.provider, b.provider) || byName(a.name, b.name));
  },
  render(clusters) {
    const heading = h("h1", null, "Clusters");
    if (!clusters.length) return [heading, empty("No clusters yet", "An admin registers a provider and its clusters' kubeconfigs with ", code("emcoctl apply -f FILE"), ".")];
    const away = clusters.filter((cluster) => !cluster.reachable).length;
    const shown = clusters.filter((cluster) => matches(page, cluster.provider, cluster.name, cluster.version, ...cluster.labels));
    return [
      heading,
      h("p", { class: "soft" }, `${count(clusters.length, "cluster")}, ${away ? `${away} unreachable` : "all reachable"}. Open one to see its networks.`),
      h("section", { class: "filters" }, search(page, "Find by name, label or version")),
      shown.length ? paged(page, shown, (part) => table("Clusters", ["Cluster", "Provider", "Reachability", "Version", "Labels"], part.map(row))) : noMatch(),
    ];
  },
});
