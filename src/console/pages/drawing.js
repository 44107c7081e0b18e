// The drawing of a cluster's networks and workloads.

import { h, svg } from "./dom.js";
import { groupOfPath } from "./group.js";
import { layOut, reach } from "./layout.js";
import { byName } from "./parts.js";

const box = { width: 156, height: 62 };
const margin = 4;
// The room along a line and across it, for a drawing that lies and for one that stands.
const lying = { size: box.width + 14, apart: 256, level: 150, stub: 56 };
const upright = { size: box.height + 14, apart: 122, level: 272, stub: 100 };
const widestFitted = 1700;

const shorten = (text, most) => (text.length > most ? `${text.slice(0, most / 2 - 1)}…${text.slice(-most / 2)}` : text);

// linesOf breaks a long name at the hyphen nearest to its middle.
function linesOf(name) {
  if (name.length <= 18) return [name];
  const cuts = [...name.matchAll(/[-.]/g)].map((match) => match.index + 1);
  const cut = cuts.sort((a, b) => Math.abs(a - name.length / 2) - Math.abs(b - name.length / 2))[0] ?? name.length / 2;
  return [name.slice(0, cut), name.slice(cut)].map((line) => shorten(line, 18));
}

// treesOf returns a graph without circles: a network that would close one is drawn again. That
// falls to those that come late among their workloads' interfaces, as a management network does.
function treesOf({ networks, workloads }) {
  const nodes = workloads.map((workload) => ({ workload, neighbours: [] }));
  const links = nodes.flatMap((node) => [...Map.groupBy(node.workload.interfaces, (device) => device.network)].map(([name, devices], place) => ({ node, name, devices, place })));
  const lateness = ([, members]) => members.reduce((sum, { place }) => sum + place, 0) / members.length;
  const edges = [];
  for (const [name, members] of [...Map.groupBy(links, (link) => link.name)].sort((a, b) => lateness(a) - lateness(b))) {
    const network = networks.find((known) => known.name === name) ?? { name, foreign: true };
    const drawn = [{ network, neighbours: [] }];
    for (const { node, devices } of members) {
      if (reach([drawn[0]]).has(node)) drawn.push({ network, neighbours: [] });
      const to = drawn.at(-1).neighbours.length ? drawn[0] : drawn.at(-1);
      node.neighbours.push(to);
      to.neighbours.push(node);
      edges.push({ ends: [node, to], devices });
    }
    nodes.push(...drawn.map((node) => Object.assign(node, { repeated: drawn.length > 1 })));
  }
  return { nodes, edges };
}

function detailOf(network) {
  if (network.foreign) return "not defined here";
  return network.applied ? [network.subnets?.[0], network.vlan && `VLAN ${network.vlan}`].filter(Boolean).join(" · ") : "! not applied";
}

function drawNode({ workload, network, repeated }, [x, y], cluster) {
  const { name } = workload ?? network;
  const lines = linesOf(name);
  const top = y - 3 - (lines.length - 1) * 7.5;
  const shape = [
    svg("title", null, `${workload ? workload.kind : "Network"} ${name}`),
    svg("rect", { x: x - box.width / 2, y: y - box.height / 2, ...box, rx: workload ? 6 : 26 }),
    lines.map((line, i) => svg("text", { x, y: top + 15 * i, class: "name" }, line)),
    svg("text", { x, y: top + 15 * lines.length + 1 }, shorten(workload?.kind ?? detailOf(network), 26)),
  ];
  return workload
    ? svg("a", { class: "workload", href: groupOfPath(workload.group).cell(cluster, workload.app) }, shape)
    : svg("g", { class: repeated ? "network repeated" : "network" }, shape);
}

const drawLabel = (devices, [x, y]) => svg("g", { class: "interface" },
  svg("text", { x, y: y - 6 }, devices.map((device) => device.interface).join(", ")),
  svg("text", { x, y: y + 14, class: "address" }, shorten(devices[0].addresses?.[0] ?? "dynamic", 16) + (devices.length > 1 ? ", …" : "")));

export function drawing(topology, cluster) {
  const { nodes, edges } = treesOf(topology);
  const room = matchMedia("(max-width: 60rem)").matches ? upright : lying;
  const subnets = (line) => line.map((node) => node.network?.subnets?.[0] ?? "").join(" ").trim();
  layOut(nodes, room.size, room.apart, (a, b) => byName(subnets(a), subnets(b)));

  const depth = room === lying ? box.height : box.width;
  const point = (along, across) => (room === lying ? [along, across + depth / 2 + margin] : [across + depth / 2 + margin, along]);
  const centre = (node) => point(node.along, node.level * room.level);
  // A line to what hangs from a node turns twice, and has its label on the last piece.
  const routes = edges.map(({ ends, devices }) => {
    const [from, to] = ends.toSorted((a, b) => a.level - b.level);
    if (from.level === to.level) return { devices, points: [centre(from), centre(to)], label: point((from.along + to.along) / 2, to.level * room.level) };
    const turn = to.level * room.level - depth / 2 - room.stub;
    return { devices, points: [centre(from), point(from.along, turn), point(to.along, turn), centre(to)], label: point(to.along, turn + room.stub / 2) };
  });
  const [width, height] = [box.width, box.height].map((size, axis) => Math.max(...nodes.map((node) => centre(node)[axis])) + size / 2 + 2 * margin);
  return h("figure", { class: "card topology", tabindex: 0, "aria-label": "Drawing of the networks; the tables below have the same" },
    svg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, class: width < (room === lying ? widestFitted : 2 * room.level) && "fits" },
      routes.map(({ points }) => svg("path", { d: `M${points.join("L")}` })),
      nodes.map((node) => drawNode(node, centre(node), cluster)),
      routes.map(({ devices, label }) => drawLabel(devices, label))),
    nodes.some((node) => node.repeated) && h("figcaption", { class: "soft" }, "A network with a dashed outline is drawn in several places, so that no lines cross."));
}
