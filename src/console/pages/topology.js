// A cluster's networks, with the workloads on them.

import { at, get } from "./api.js";
import { h } from "./dom.js";
import { drawing } from "./drawing.js";
import { groupOfPath } from "./group.js";
import { badge, code, count, empty, link, notice, table } from "./parts.js";

function interfaceRows({ workloads }, cluster) {
  return workloads.flatMap((workload) => workload.interfaces.map((device) => {
    const group = groupOfPath(workload.group);
    return {
      cells: [
        link(group.cell(cluster, workload.app), workload.name), device.interface, device.network,
        device.addresses?.map(code) ?? "dynamic", link(`${group.page}/interfaces`, `${group.project} / ${group.name}`),
      ],
    };
  }));
}

export const topologyView = (_, { provider, cluster }) => ({
  title: `Networks of ${cluster}`,
  every: 3000,
  load() {
    // Asking the clusters can take seconds, for which the drawing does not wait.
    this.asking ??= get(at`/cluster-providers/${provider}/reachability`)
      .then((answers) => (this.away = answers.some((answer) => answer.cluster === cluster && !answer.reachable)), () => {})
      .finally(() => (this.asking = null));
    return get(at`/cluster-providers/${provider}/clusters/${cluster}/topology`);
  },
  render(topology) {
    const { networks, workloads, hidden } = topology;
    const name = `${provider}+${cluster}`;
    const networkRow = (network) => ({ cells: [network.name, network.subnets?.map(code), network.vlan, network.applied ? badge("Ready", "Applied") : badge("NotApplied")] });
    const none = networks.length
      ? empty("No workload is on these networks", "Give a group's workload an interface intent, and update the group.")
      : empty("No networks yet", "An admin adds them under ", code(`cluster-providers/${provider}/clusters/${cluster}/networks`), ", and applies them.");
    return [
      h("p", { class: "trail" }, link("/ui/clusters", "Clusters"), ` / ${provider}`),
      h("h1", null, `Networks of ${cluster}`),
      this.away && notice("bad", "This cluster does not answer. Below is what is wanted there, which it may not have."),
      hidden && notice("idle", `Not shown: ${count(hidden, "workload")} of other projects.`),
      workloads.length ? [
        drawing(topology, name),
        h("h2", null, "Interfaces"),
        table("Interfaces", ["Workload", "Interface", "Network", "Address", "Group"], interfaceRows(topology, name)),
      ] : none,
      networks.length > 0 && [h("h2", null, "Networks"), table("Networks", ["Network", "Subnets", "VLAN", "State"], networks.map(networkRow))],
    ];
  },
});
