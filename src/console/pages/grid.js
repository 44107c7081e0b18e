// A group's apps by its clusters.

import { get } from "./api.js";
import { clusterPage } from "./clusters.js";
import { h } from "./dom.js";
import { groupView } from "./group.js";
import { badge, byName, choice, count, empty, link, matches, noMatch, paged, rank, search, sentence, signOf, table, toneOf, wordFor } from "./parts.js";

// A fleet that the table cannot show at a glance gets a map too.
const mapFrom = 13;
// With so many apps, a cell has room only for its sign.
const denseFrom = 5;

const nothingYet = {
  Created: ["This group is not approved yet", "Approve it, and then instantiate it."],
  Approved: ["Nothing is deployed yet", "Look at the plan, and then instantiate the group."],
  Updated: ["Another group has taken over", "This one may be deleted, or approved to migrate back."],
};

export const gridView = groupView("", (page, group) => ({
  title: "Apps",
  load: () => get(`${group.path}/grid`),
  render(rows, summary) {
    if (!rows.length) return empty(...(nothingYet[summary.state] ?? ["Nothing is deployed", "Instantiate the group to deploy it again."]));
    const allApps = [...new Set(rows.flatMap((row) => Object.keys(row.apps)))].sort(byName);
    const [app, state] = [page.query("app"), page.query("state")];
    const apps = allApps.filter((name) => !app || name === app);
    const dense = apps.length >= denseFrom;
    const stateOn = (row, name) => Object.hasOwn(row.apps, name) && row.apps[name];
    const named = rows
      .filter((row) => apps.some((name) => stateOn(row, name)) && matches(page, row.cluster))
      .map((row) => ({ ...row, worst: apps.filter((name) => stateOn(row, name)).reduce((a, b) => (rank(row.apps[b]) < rank(row.apps[a]) ? b : a)) }))
      .sort((a, b) => byName(a.cluster, b.cluster));
    const worstOf = (row) => row.apps[row.worst];
    const byState = Map.groupBy(named, worstOf);
    if (state && !byState.has(state)) byState.set(state, []);
    const shown = state ? byState.get(state) : named;

    const chip = ([name, { length }]) => h("button", { "data-key": name, class: "chip", "aria-pressed": String(name === state), onclick: () => page.filter({ state: name === state ? "" : name }) },
      badge(name, `${length.toLocaleString("en")} ${wordFor(name).toLowerCase()}`));
    const tile = (row) => h("a", { href: group.cell(row.cluster, row.worst), class: toneOf(worstOf(row)), title: `${row.cluster}: ${wordFor(worstOf(row))}`, tabindex: -1 }, signOf(worstOf(row)));
    const cell = (row, name) => stateOn(row, name) &&
      h("a", { class: "cell", href: group.cell(row.cluster, name), "aria-label": `${name} on ${row.cluster}: ${wordFor(row.apps[name])}`, title: wordFor(row.apps[name]) },
        badge(row.apps[name], dense ? "" : undefined));
    // The reason is that of the cluster's worst app, which the filter may have left out.
    const why = (row) => (rank(worstOf(row)) === rank(...Object.values(row.apps)) && row.reason) || row.deferred;
    const draw = (part) => table("Apps by clusters", ["Cluster", ...apps, "Why"], part.map((row) => ({
      key: row.cluster,
      cells: [link(clusterPage(row.cluster), row.cluster), ...apps.map((name) => cell(row, name)), h("span", { class: "reason" }, sentence(why(row)))],
    })));
    return [
      h("section", { class: "filters" },
        search(page, "Find a cluster"),
        choice("App", "app", [["", "All"], ...allApps.map((name) => [name, name])], app, (value) => page.filter({ app: value })),
        h("div", { class: "chips", role: "group", "aria-label": "Clusters by their worst state" },
          h("span", { class: "soft" }, count(named.length, "cluster")), [...byState].sort(([a], [b]) => rank(a) - rank(b) || byName(a, b)).map(chip))),
      shown.length >= mapFrom && h("div", { class: "card map", "data-key": "map", "aria-hidden": "true", tabindex: -1 }, shown.map(tile)),
      h("section", { class: dense && "dense", "data-key": "rows" }, shown.length ? paged(page, shown.toSorted((a, b) => rank(worstOf(a)) - rank(worstOf(b))), draw) : noMatch()),
    ];
  },
}));
