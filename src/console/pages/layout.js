// Places the nodes of a graph on a lattice. The longest way through each connected part is a line, and the rest hangs below it.

// reach returns the nodes that can be reached from the starts, nearest first, each with the one before it.
function reach(starts) {
  const before = new Map(starts.map((node) => [node, null]));
  for (const node of before.keys()) for (const next of node.neighbours) if (!before.has(next)) before.set(next, node);
  return before;
}

// farthest prefers a workload, as a chain ends in those.
function farthest(before) {
  const depth = new Map();
  let best;
  for (const [node, previous] of before) {
    depth.set(node, previous ? depth.get(previous) + 1 : 0);
    if (!best || node.workload || !best.workload || depth.get(node) > depth.get(best) + 1) best = node;
  }
  return best;
}

// layOut gives each node a column and a row. compare says which of a line's two ends comes first.
export function layOut(nodes, compare) {
  const taken = new Set();
  let top = 0;
  const place = (node, column, row) => {
    Object.assign(node, { column, row });
    taken.add(`${column} ${row}`);
    top = Math.max(top, row + 1);
  };
  for (const first of nodes) {
    if (first.row !== undefined) continue;
    const before = reach([farthest(reach([first]))]);
    const line = [];
    for (let node = farthest(before); node; node = before.get(node)) line.push(node);
    if (compare(line, line.toReversed()) > 0) line.reverse();
    const row = top;
    line.forEach((node, column) => place(node, column, row));
    for (const [node, parent] of reach(line)) {
      for (let step = 0; parent && node.row === undefined; step++) {
        const column = parent.column + (step % 2 ? (step + 1) / 2 : -step / 2);
        if (column >= 0 && !taken.has(`${column} ${parent.row + 1}`)) place(node, column, parent.row + 1);
      }
    }
  }
}
