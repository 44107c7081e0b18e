// What the next update would do.

import { post, Refusal } from "./api.js";
import { h } from "./dom.js";
import { changesOf, drawDetails, drawEffects, drawWarnings, drawWaves } from "./effects.js";
import { groupView } from "./group.js";
import { empty, link, notice, sentence, time } from "./parts.js";
import { session } from "./session.js";

export const planView = groupView("/plan", (page, group) => {
  // A plan renders the charts and asks the clusters, so it is made only when asked for, and after an action.
  let made;
  const make = async () => {
    try {
      return { plan: await post(`${group.path}/plan`), at: new Date().toISOString() };
    } catch (error) {
      if (!(error instanceof Refusal) || error.code === 401) throw error;
      return { refusal: error.message, at: new Date().toISOString() };
    }
  };
  const again = () => {
    made = null;
    page.refresh();
  };
  return {
    title: "Plan",
    async load(summary) {
      const since = summary.states.actions.at(-1).time;
      if (session.mayEdit(group.project) && made?.since !== since) made = { ...(await make()), since };
      return made ?? {};
    },
    render({ plan, refusal, at }, summary) {
      if (!at) return empty("Only editors see plans", "A plan shows the charts' values. The ", link(`${group.page}/changes`, "history"), " says what has changed so far.");
      const pending = plan && changesOf(plan).length > 0;
      return [
        h("header", { class: "title" },
          h("h2", null, summary.live ? "The pending update" : "What instantiating would do"),
          h("span", { class: "soft" }, "As of ", time(at)),
          h("div", { class: "actions" }, h("button", { onclick: again }, "Plan again"))),
        refusal && notice("bad", sentence(refusal)),
        plan && drawWarnings(plan),
        pending && [h("section", { class: "card effects" }, drawEffects(plan), drawWaves(plan)), h("div", { "data-key": at }, drawDetails(plan))],
        plan && !pending && empty("Nothing is pending", "The clusters have what the intents ask for. Change an ", link(`${group.page}/interfaces`, "address"), " or a chart, and plan again."),
      ];
    },
  };
});
