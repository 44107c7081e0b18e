// A group's actions, each after a confirmation.

import { at, Lost, post } from "./api.js";
import { h, show } from "./dom.js";
import { changesOf, drawEffects, drawWarnings, drawWaves } from "./effects.js";
import { notice, sentence } from "./parts.js";

// plan is the action whose plan the confirmation shows, and later marks one that does not follow at once.
const actions = {
  approve: { label: "Approve", says: "This allows the group to be instantiated. No cluster is touched: nothing restarts, and nothing goes." },
  instantiate: { label: "Instantiate", plan: "update", says: "This deploys the present intents." },
  update: { label: "Update", plan: "update", says: "This delivers the present intents as a new revision." },
  rollback: { label: "Roll back", plan: "rollback", says: "This delivers that revision again, to all clusters at once." },
  promote: { label: "Promote", plan: "promote", says: "This passes the present wave as it is, and starts the next." },
  pause: { label: "Pause", says: "No more clusters are started, and none is rolled back. Those in flight go on; nothing else restarts or goes." },
  resume: { label: "Resume", plan: "promote", later: true, says: "The rollout goes on by its policy. Once its present wave has passed, or has been promoted, it does this:" },
  abort: { label: "Abort", plan: "abort", danger: true, says: "This ends the rollout, and returns its clusters to the last good revision." },
  terminate: { label: "Terminate", plan: "terminate", danger: true, says: "This removes the group's apps from all its clusters." },
};

export const actionButton = (page, group, name, revision, primary) => h("button", {
  "data-key": name, class: primary ? "primary" : actions[name].danger && "danger", "aria-label": revision && `Roll back to revision ${revision}`,
  onclick: () => confirm(page, group, name, revision),
}, actions[name].label);

// watch goes to where the first pod is replaced, or else to the group's apps.
function watch(page, group, plan) {
  const replaced = plan && changesOf(plan).find((change) => change.pods?.length && change.restart !== "end");
  if (!replaced || plan.waves?.length > 1) return page.go(group.page);
  const { cluster } = replaced.pods[0];
  page.go(group.cell(cluster, replaced.app), { ending: replaced.pods.filter((pod) => pod.cluster === cluster).map((pod) => pod.name) });
}

let shown;

async function confirm(page, group, name, revision) {
  const dialog = document.getElementById("dialog");
  const action = actions[name];
  const state = (shown = { busy: Boolean(action.plan) });
  const draw = (change) => {
    Object.assign(state, change);
    if (state !== shown) return;
    const ready = !state.busy && (state.plan || !action.plan || action.danger);
    show(dialog,
      h("h2", { id: "dialog-title" }, `${action.label} ${group.name}`, revision && ` to revision ${revision}`, "?"),
      h("div", { class: "effects", tabindex: 0, "aria-live": "polite" },
        h("p", null, action.says),
        state.plan && [drawEffects(state.plan), drawWaves(state.plan), drawWarnings(state.plan)],
        state.busy && notice("busy", state.sent ? "Sending…" : "Asking the clusters what this would do…"),
        state.error && notice("bad", sentence(state.error))),
      h("footer", null,
        h("button", { autofocus: true, onclick: () => dialog.close() }, "Cancel"),
        h("button", { id: "confirm", class: action.danger ? "primary danger" : "primary", "aria-disabled": String(!ready), onclick: () => ready && take() }, action.label)));
  };
  const take = async () => {
    draw({ busy: true, sent: true, error: null });
    try {
      await post(`${group.path}/${name}`, revision && { spec: { revision: String(revision) } });
      if (state === shown && dialog.open) watch(page, group, !action.later && state.plan);
    } catch (error) {
      draw({ busy: false, error: error instanceof Lost ? `${error.message} The request may have been taken all the same: look at the group's state first.` : error.message });
    }
  };
  dialog.replaceChildren();
  draw();
  dialog.showModal();
  if (!action.plan) return;
  try {
    draw({ plan: await post(group.path + at`/plan?of=${action.plan}` + (revision ? at`&revision=${revision}` : "")), busy: false });
  } catch (error) {
    draw({ busy: false, error: error.message });
  }
}
