// A group's revisions, and the difference between any two.

import { actionButton } from "./actions.js";
import { at, get } from "./api.js";
import { h } from "./dom.js";
import { drawRollout, groupView } from "./group.js";
import { badge, choice, count, diff, empty, link, notice, sentence, some, table, time } from "./parts.js";
import { session } from "./session.js";

const mostShown = 20;

function gist({ changes }) {
  const clusters = changes.reduce((sum, change) => sum + change.clusters.length, 0);
  const names = [...new Set(changes.flatMap((change) => change.objects.map((object) => `${object.kind} ${object.name}`)))];
  return clusters ? `${names.length > 2 ? count(names.length, "object") : names.join(", ")} on ${count(clusters, "cluster")}` : "None";
}

function drawDifference({ clusters, objects }) {
  const spell = (verb, addresses) => addresses?.map(({ value, network }) => ` ${verb} ${value} on ${network}.`);
  return h("section", { class: "card change" },
    h("h3", null, `On ${some(clusters)}`),
    objects.map((object) => h("details", { open: objects.length <= 3 },
      h("summary", null, h("span", { class: "tag" }, object.action), `${object.kind} ${object.name} `,
        h("span", { class: "soft" }, `of app ${object.app}.`, spell("Releases", object.releasedAddresses), spell("Takes", object.takenAddresses))),
      object.diff ? diff(object.diff) : h("p", { class: "soft" }, "Only editors see the lines, and a patch of others' objects has none."))));
}

export const changesView = groupView("/changes", (page, group) => {
  let compared = {};
  return {
    title: "History",
    every: 3000,
    async load() {
      const revisions = await get(`${group.path}/revisions`);
      if (revisions.length < 2) return { revisions };
      const stored = (name) => revisions.find(({ revision }) => String(revision) === page.query(name));
      const [from, to] = [stored("from") ?? revisions.at(-2), stored("to") ?? revisions.at(-1)].map(({ revision }) => revision);
      const query = at`from=${from}&to=${to}`;
      if (compared.query !== query) compared = { query, from, to, differences: await get(`${group.path}/diff?${query}`) };
      return { revisions, ...compared };
    },
    render({ revisions, from, to, differences }, summary) {
      if (!revisions.length) return empty("No revisions yet", "The first is made when the group is instantiated.");
      const compare = (values) => {
        page.filter({ from, to, ...values });
        page.refresh();
      };
      const numbers = revisions.map(({ revision }) => [revision, `Revision ${revision}`]);
      const row = (entry, i) => ({
        key: entry.revision,
        cells: [
          [`${entry.revision} `, entry.wanted && badge("Current"), entry.rejected && badge("Rejected")],
          time(entry.time),
          [sentence(entry.cause), [entry.description, entry.reason].map((text) => text && h("small", null, text))],
          i > 0 ? link(group.page + at`/changes?from=${revisions[i - 1].revision}&to=${entry.revision}`, gist(entry)) : gist(entry),
          summary.live && session.mayEdit(group.project) && !entry.wanted && !entry.rejected && actionButton(page, group, "rollback", entry.revision),
        ],
      });
      return [
        summary.rollout?.state === "Completed" && drawRollout(summary.rollout),
        table("Revisions", ["Revision", "Made", "Cause", "Changes", "Action"], revisions.map(row).reverse()),
        differences && h("section", { "data-key": "comparison" },
          h("h2", null, "Compare"),
          h("div", { class: "filters" },
            choice("From", "from", numbers, page.query("from") || from, (value) => compare({ from: value })),
            choice("To", "to", numbers, page.query("to") || to, (value) => compare({ to: value }))),
          ["from", "to"].map(page.query).map((asked) => asked && !numbers.some(([n]) => String(n) === asked) && notice("warn", `There is no stored revision ${asked}. These are ${from} and ${to}.`)),
          h("div", { "data-key": `${from} ${to}` },
            differences.length ? differences.slice(0, mostShown).map(drawDifference) : empty("These two are alike", "Choose other revisions."),
            differences.length > mostShown && h("p", { class: "soft" }, `${count(differences.length - mostShown, "more set")} of clusters changed in other ways.`))),
      ];
    },
  };
});
