// The frame of a group's views: its state, its actions, its rollout and the tabs.

import { actionButton } from "./actions.js";
import { at, get } from "./api.js";
import { h } from "./dom.js";
import { badge, count, link, notice, sentence, toneOf } from "./parts.js";
import { session } from "./session.js";

// groupAt gives a group's path in the API, and its pages.
export function groupAt({ project, compositeApp, version, name }) {
  const page = at`/ui/groups/${project}/${compositeApp}/${version}/${name}`;
  return {
    project, compositeApp, version, name, page,
    path: at`/projects/${project}/composite-apps/${compositeApp}/${version}/deployment-intent-groups/${name}`,
    cell: (cluster, app) => page + at`/on/${cluster}/${app}`,
  };
}

export function groupOfPath(path) {
  const [, , project, , compositeApp, version, , name] = path.split("/");
  return groupAt({ project, compositeApp, version, name });
}

async function summaryOf(group) {
  const status = await get(`${group.path}/status?status=ready&output=summary`);
  const { state, revision } = status.states.actions.at(-1);
  return { ...status, state, revision, live: ["Instantiated", "InstantiateStopped"].includes(state) };
}

// readinessOf leaves out that nothing is there while the first delivery has just begun.
export const readinessOf = ({ deployedStatus, readyStatus }) => !(deployedStatus === "Instantiating" && readyStatus === "NotPresent") && readyStatus;

function actionsOf({ state, live, deployedStatus, rollout }) {
  if (!live) {
    if (deployedStatus === "Terminating") return [];
    return [["Created", "Updated"].includes(state) ? "approve" : "instantiate", ...(deployedStatus === "TerminateFailed" ? ["terminate"] : [])];
  }
  const rolling = state === "Instantiated" && rollout && !["Completed", "RolledBack", "Aborted"].includes(rollout.state);
  return [...(rolling ? [...(rollout.state === "Paused" ? ["resume"] : ["promote", "pause"]), "abort"] : []), "update", "terminate"];
}

function drawWave(wave, i, rollout) {
  const waiting = wave.size - wave.ready - wave.inFlight - wave.failed - wave.skipped;
  const parts = [["Failed", wave.failed, "failed"], ["Delivering", wave.inFlight, "in flight"], ["Unknown", wave.skipped, "skipped"], ["Ready", wave.ready, "ready"], ["Waiting", waiting, "not started"]];
  return h("li", { "aria-current": i + 1 === rollout.wave && rollout.state !== "Completed" && "step" },
    h("strong", null, `Wave ${i + 1}`), h("span", { class: "soft" }, ` · ${count(wave.size, "cluster")}`),
    h("progress", { max: wave.size, value: wave.ready, "aria-label": `Ready in wave ${i + 1}` }),
    h("div", null, parts.map(([state, n, text]) => n > 0 && badge(state, `${n} ${text}`))));
}

export const drawRollout = (rollout) => rollout?.waves.length > 0 && h("section", { class: "card rollout", "data-key": "rollout" },
  h("h2", null, `Rollout of revision ${rollout.revision}`, badge(rollout.state)),
  rollout.reason && h("p", null, sentence(rollout.reason)),
  h("ol", null, rollout.waves.map((wave, i) => drawWave(wave, i, rollout))));

function drawRebalance({ reason, moves = [] } = {}) {
  const most = 5;
  const spell = (move) => (move.action === "add" ? `${move.app} is to be added to ${move.cluster}` : `${move.app} is to leave ${move.cluster}, as ${move.reason}`);
  return [
    reason && notice("warn", sentence(reason)),
    moves.slice(0, most).map((move) => notice("busy", `App ${spell(move)}`, move.waits && `. This waits ${move.waits}`)),
    moves.length > most && notice("busy", `And ${count(moves.length - most, "more move")}`),
  ];
}

// groupView makes a view of a group. make gets the group too, and its load and render the group's summary.
export const groupView = (tab, make) => (page, names) => {
  const group = groupAt(names);
  const view = make(page, group, names);
  return {
    title: `${view.title} of ${group.name}`,
    every: view.every ?? 2000,
    async load() {
      const summary = await summaryOf(group);
      return [summary, await view.load(summary)];
    },
    render([summary, data]) {
      const { live, state, deployedStatus, rollout } = summary;
      const reason = summary.reason ?? (live && summary.readyReason);
      const edits = session.mayEdit(group.project);
      const tabs = [["", "Apps"], ["/interfaces", "Interfaces"], ["/plan", "Plan"], ["/changes", "History"]];
      return [
        h("p", { class: "trail" }, link("/ui/", "Groups"), " / ", link(at`/ui/?project=${group.project}`, group.project), ` / ${group.compositeApp} ${group.version}`),
        h("header", { class: "title" },
          h("h1", null, group.name),
          h("div", { class: "state", role: "status" },
            badge(state === "Approved" ? state : deployedStatus ?? state), live && badge(readinessOf(summary)), live && summary.revision > 0 && h("span", { class: "soft" }, `Revision ${summary.revision}`)),
          h("div", { class: "actions" }, edits ? actionsOf(summary).map((name) => actionButton(page, group, name, null, tab === "/plan" && ["update", "instantiate"].includes(name))) : h("span", { class: "soft" }, "You are a viewer, and can change nothing."))),
        h("aside", { "data-key": "news" },
          reason && !reason.endsWith(rollout?.reason ?? "\n") && notice(toneOf(summary.reason ? deployedStatus : summary.readyStatus), sentence(reason)),
          drawRebalance(summary.rebalance),
          rollout?.state !== "Completed" && drawRollout(rollout)),
        h("nav", { class: "tabs", "aria-label": "Group" }, tabs.map(([path, text]) => link(group.page + path, text, path === tab))),
        h("section", { "data-key": "tab" }, view.render(data, summary)),
      ];
    },
  };
};
