// All projects and their groups, troubled ones first.

import { at, get } from "./api.js";
import { h } from "./dom.js";
import { groupAt, readinessOf } from "./group.js";
import { badge, byName, code, count, empty, link, matches, noMatch, paged, rank, search, sentence, table } from "./parts.js";
import { session } from "./session.js";

const isLive = (group) => Boolean(group.revision);
const stateOf = (group) => (isLive(group) || group.state !== "Approved" ? group.deployedStatus ?? group.state : group.state);
const rankOf = (group) => rank(stateOf(group), readinessOf(group), group.rollout?.state);

function row(group) {
  const { rollout } = group;
  const page = groupAt({ ...group, version: group.compositeAppVersion }).page;
  return {
    key: page,
    cells: [
      [link(page, group.name), h("small", null, `${group.compositeApp} ${group.compositeAppVersion}`)],
      group.project,
      [badge(stateOf(group)), rollout && rollout.state !== "Completed" && badge(rollout.state)],
      badge(readinessOf(group)),
      group.revision && String(group.revision),
      h("span", { class: "reason" }, sentence(group.reason ?? group.readyReason ?? rollout?.reason)),
    ],
  };
}

export const overviewView = (page) => ({
  title: "Groups",
  every: 3000,
  async load() {
    const projects = (await get("/projects")).map((project) => project.metadata.name);
    const groups = await Promise.all(projects.map(async (project) => (await get(at`/projects/${project}/overview`)).map((group) => ({ ...group, project }))));
    return { projects, groups: groups.flat().sort((a, b) => rankOf(a) - rankOf(b) || byName(a.project, b.project) || byName(a.name, b.name)) };
  },
  render({ projects, groups }) {
    const heading = h("h1", null, "Groups");
    if (!session.isMember()) return [heading, empty("You have no role yet", "Ask an admin to make you a viewer or an editor of a project.")];
    if (!projects.length) {
      return [heading, empty("No projects yet", "Describe one in a file, and send it with ", code("emcoctl apply -f FILE"), ". To see an example first, run ", code("make demo STAY=1"), ".")];
    }
    const chosen = page.query("project");
    const troubled = (project) => groups.filter((group) => group.project === project && rankOf(group) < 2).length;
    const shown = groups.filter((group) => (!chosen || group.project === chosen) && matches(page, group.project, group.compositeApp, group.name));
    const tile = (project) => h("button", { "data-key": project, "aria-pressed": String(project === chosen), onclick: () => page.filter({ project: project === chosen ? "" : project }) },
      h("strong", null, project),
      h("span", null, count(groups.filter((group) => group.project === project).length, "group"), troubled(project) > 0 && badge("Failed", `${troubled(project)} troubled`)));
    const none = page.query("q") || (chosen && !projects.includes(chosen)) ? noMatch() : empty("No groups yet", "Add a composite app and a deployment intent group with ", code("emcoctl apply -f FILE"), ".");
    return [
      heading,
      h("section", { class: "projects", "aria-label": "Projects" }, projects.toSorted((a, b) => troubled(b) - troubled(a) || byName(a, b)).map(tile)),
      h("section", { class: "filters" }, search(page, "Find a group")),
      shown.length ? paged(page, shown, (part) => table("Groups", ["Group", "Project", "State", "Readiness", "Revision", "Why"], part.map(row))) : none,
    ];
  },
});
