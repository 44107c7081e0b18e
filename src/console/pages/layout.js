// Lays out trees. The longest way through each is a line, and the rest hangs from it.

// reach returns the nodes that can be reached from the starts, nearest first, each with the one before it.
export function reach(starts) {
  const before = new Map(starts.map((node) => [node, null]));
  for (const node of before.keys()) for (const next of node.neighbours) if (!before.has(next)) before.set(next, node);
  return before;
}

// farthest prefers a workload, as a chain ends in those, and of equals the one that was reached first.
function farthest(before) {
  const depth = new Map();
  for (const [node, previous] of before) depth.set(node, previous ? depth.get(previous) + 1 : 0);
  const score = (node) => depth.get(node) + (node.workload ? 1.5 : 0);
  return [...before.keys()].reduce((best, node) => (score(node) > score(best) ? node : best));
}

// layOut gives each node a place along its line, and a level across the lines. A node takes up
// `size`, and two of a line lie `apart` at least. compare says which of a line's ends comes first.
export function layOut(nodes, size, apart, compare) {
  let levels = 0;
  for (const first of nodes) {
    if (first.level !== undefined) continue;
    const before = reach([farthest(reach([first]))]);
    const line = [];
    for (let node = farthest(before); node; node = before.get(node)) line.push(node);
    if (compare(line, line.toReversed()) > 0) line.reverse();

    const parents = reach(line);
    const children = (node) => node.neighbours.filter((other) => parents.get(other) === node);
    const span = (node) => Math.max(size, children(node).reduce((sum, child) => sum + span(child), 0));
    const place = (node, start, level) => {
      Object.assign(node, { along: start + span(node) / 2, level });
      levels = Math.max(levels, level + 1);
      for (const child of children(node)) {
        place(child, start, level + 1);
        start += span(child);
      }
    };
    // What hangs from a node may lie below neighbours that have nothing hanging.
    const top = levels;
    let [along, free] = [size / 2 - apart, 0];
    for (const node of line) {
      const hangs = children(node).length > 0;
      along = Math.max(along + apart, hangs ? free + span(node) / 2 : 0);
      place(node, along - span(node) / 2, top);
      if (hangs) free = along + span(node) / 2;
    }
  }
}
