// A plan in words.

import { h } from "./dom.js";
import { count, diff, notice, sentence, some } from "./parts.js";

const mostShown = 20;
const restarts = {
  rolling: "Its pods restart by its own strategy.",
  "stop-first": "Its pods end before the new ones start, so it is down in between.",
  end: "Its pods end for good.",
};

export const changesOf = (plan) => plan.plans.flatMap(({ clusters, changes }) => changes.filter((change) => change.action !== "match").map((change) => ({ ...change, clusters })));
const nameOf = (change) => `${change.kind} ${change.name}`;
const podsOf = (change) => change.pods?.length > 0 && ` Ending: ${some(change.pods.map((pod) => pod.name))}.`;

export function drawWarnings(plan) {
  const warnings = [...new Set([...plan.warnings, ...plan.plans.flatMap((part) => part.warnings ?? [])])];
  return [warnings.slice(0, mostShown), warnings.length > mostShown ? [`and ${count(warnings.length - mostShown, "more warning")}`] : []].flat().map((text) => notice("warn", sentence(text)));
}

export const drawWaves = ({ waves }) => waves?.length > 1 && h("ol", { class: "waves" }, waves.map((wave, i) => h("li", null, h("strong", null, `Wave ${i + 1}: `), some(wave))));

// drawEffects says what restarts and what goes, and counts the rest.
export function drawEffects(plan) {
  const changes = changesOf(plan);
  const list = (title, chosen) => {
    const objects = [...Map.groupBy(chosen, (change) => `${nameOf(change)} ${change.restart}`).values()];
    const item = (alike) => h("li", null, h("strong", null, nameOf(alike[0])), ` on ${some(alike.flatMap((change) => change.clusters))}. `,
      restarts[alike[0].restart], podsOf({ pods: alike.flatMap((change) => change.pods ?? []) }));
    return objects.length > 0 && [h("h3", null, title), h("ul", null, objects.slice(0, mostShown).map(item), objects.length > mostShown && h("li", null, `And ${objects.length - mostShown} more`))];
  };
  const [going, restarting] = [changes.filter((change) => change.action === "delete"), changes.filter((change) => change.restart && change.action !== "delete")];
  const tally = [...Map.groupBy(changes, (change) => change.action)].map(([action, alike]) => `${alike.reduce((sum, change) => sum + change.clusters.length, 0)} to ${action}`);
  return [
    list("Will restart", restarting),
    list("Will go", going),
    going.length + restarting.length === 0 && notice("good", "Nothing restarts, and nothing goes."),
    h("p", { class: "soft" }, changes.length ? `Objects, on all clusters: ${tally.join(", ")}.` : "No object changes."),
  ];
}

// drawDetails has each change with its diff.
export function drawDetails(plan) {
  const parts = plan.plans.filter((part) => part.changes.length);
  return [
    parts.slice(0, mostShown).map(({ clusters, changes }) => h("section", { class: "card change" },
      h("h3", null, `On ${some(clusters)}`),
      changes.map((change) => h("details", { open: changes.length <= 3 },
        h("summary", null, h("span", { class: "tag" }, change.action), `${nameOf(change)} `, h("span", { class: "soft" }, `of app ${change.app}`, change.event && `, at ${change.event}`)),
        change.diff ? diff(change.diff) : h("p", { class: "soft" }, "Its manifest does not change."))))),
    parts.length > mostShown && h("p", { class: "soft" }, `${count(parts.length - mostShown, "more set")} of clusters change in other ways: emcoctl plan lists all.`),
  ];
}
