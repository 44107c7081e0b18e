// A cluster's networks, drawn with the workloads on them.

import { at, get } from "./api.js";
import { h, svg } from "./dom.js";
import { groupOfPath } from "./group.js";
import { layOut } from "./layout.js";
import { badge, byName, code, count, empty, link, notice, table } from "./parts.js";

const box = { width: 150, height: 56 };
const margin = 8;
const addressOf = (device) => device.addresses?.[0] ?? "dynamic";
const detailOf = (network) => [network.subnets?.[0], network.vlan && `VLAN ${network.vlan}`].filter(Boolean).join(" · ");
const shorten = (text, most) => (text.length > most ? `…${text.slice(1 - most)}` : text);

function graphOf({ networks, workloads }) {
  const nets = new Map(networks.map((network) => [network.name, { network, neighbours: [] }]));
  const edges = [];
  const nodes = workloads.map((workload) => {
    const node = { workload, neighbours: [] };
    for (const [name, devices] of Map.groupBy(workload.interfaces, (device) => device.network)) {
      if (!nets.has(name)) nets.set(name, { network: { name, foreign: true }, neighbours: [] });
      node.neighbours.push(nets.get(name));
      nets.get(name).neighbours.push(node);
      edges.push({ from: node, to: nets.get(name), devices });
    }
    return node;
  });
  return { nodes: [...nodes, ...[...nets.values()].filter((node) => node.neighbours.length)], edges };
}

function drawNode({ x, y, workload, network }, cluster) {
  const [name, detail] = workload ? [workload.name, workload.kind] : [network.name, network.foreign ? "not defined here" : network.applied ? detailOf(network) : "! not applied"];
  const shape = [
    svg("title", null, `${workload ? workload.kind : "Network"} ${name}`),
    svg("rect", { x: x - box.width / 2, y: y - box.height / 2, ...box, rx: workload ? 6 : box.height / 2 }),
    svg("text", { x, y: y - 4, class: "name" }, shorten(name, 18)),
    svg("text", { x, y: y + 14 }, shorten(detail, 25)),
  ];
  return workload ? svg("a", { class: "workload", href: groupOfPath(workload.group).cell(cluster, workload.app) }, shape) : svg("g", { class: "network" }, shape);
}

function drawLabel({ from, to, devices }) {
  // Lines that fan out from one node lie furthest apart near the others.
  const share = from.row === to.row || from.column === to.column ? 0.5 : from.row > to.row ? 0.36 : 0.64;
  const [x, y] = [from.x + (to.x - from.x) * share, from.y + (to.y - from.y) * share];
  return svg("g", { class: "interface" },
    svg("text", { x, y: y - 6 }, devices.map((device) => device.interface).join(", ")),
    svg("text", { x, y: y + 15, class: "address" }, shorten(addressOf(devices[0]), 15) + (devices.length > 1 ? ", …" : "")));
}

function drawing(topology, cluster) {
  const { nodes, edges } = graphOf(topology);
  const subnets = (line) => line.map((node) => node.network?.subnets?.[0] ?? "").join(" ").trim();
  layOut(nodes, (a, b) => byName(subnets(a), subnets(b)));
  const upright = matchMedia("(max-width: 60rem)").matches;
  for (const node of nodes) {
    const [x, y] = upright ? [node.row * 244, node.column * 116] : [node.column * 256, node.row * 140];
    Object.assign(node, { x: x + box.width / 2 + margin, y: y + box.height / 2 + margin });
  }
  const [width, height] = [Math.max(...nodes.map((node) => node.x)) + box.width / 2 + margin, Math.max(...nodes.map((node) => node.y)) + box.height / 2 + margin];
  // A line between two of one row that are not side by side bends past those between.
  const line = ({ from, to }) => {
    const bend = from.row === to.row && Math.abs(from.column - to.column) > 1 ? 110 : 0;
    return svg("path", { d: `M${from.x} ${from.y}Q${(from.x + to.x) / 2 + (upright ? bend : 0)} ${(from.y + to.y) / 2 + (upright ? 0 : bend)} ${to.x} ${to.y}` });
  };
  return h("figure", { class: "card topology", tabindex: 0, "aria-label": "Drawing of the networks; the tables below have the same" },
    svg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, class: width < 1300 && "fits" }, edges.map(line), nodes.map((node) => drawNode(node, cluster)), edges.map(drawLabel)));
}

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
  load: () => get(at`/cluster-providers/${provider}/clusters/${cluster}/topology`),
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
