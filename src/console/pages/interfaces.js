// A group's interface intents, with their addresses to edit.

import { at, get, send } from "./api.js";
import { h } from "./dom.js";
import { groupView } from "./group.js";
import { code, empty, link, notice, sentence, table } from "./parts.js";
import { session } from "./session.js";

async function below(path) {
  return (await get(path)).map((item) => ({ ...item, path: path + at`/${item.metadata.name}` }));
}

async function interfacesOf(group) {
  const each = async (parents, list) => (await Promise.all(parents.map(list))).flat();
  const intents = await below(`${group.path}/network-controller-intent`);
  const workloads = await each(intents, (intent) => below(`${intent.path}/workload-intents`));
  return each(workloads, async (workload) => (await below(`${workload.path}/interfaces`)).map((item) => ({ ...item, workload: workload.spec })));
}

// The place of an address is the spec itself, or one of its clusters.
const placesOf = (spec) => [spec, ...(spec.clusters ?? [])];
const clusterOf = (place) => (place.cluster ? `${place.clusterProvider}+${place.cluster}` : "");

// save refuses to overwrite an address that is no longer the one that was edited, and keeps all else as it is now.
async function save({ path, shown, address }) {
  const { value, etag } = await send("GET", `/v2${path}`);
  const place = placesOf(value.spec).find((other) => clusterOf(other) === clusterOf(shown));
  if (!place || place.ipAddress !== shown.ipAddress) throw new Error("somebody has changed this address meanwhile: reload the page");
  place.ipAddress = address;
  value.spec.clusters &&= value.spec.clusters.filter((other) => other.ipAddress || other.macAddress);
  await send("PUT", `/v2${path}`, { body: value, headers: { "If-Match": etag } });
}

export const interfacesView = groupView("/interfaces", (page, group) => {
  const edits = new Map();

  async function submit(event) {
    event.preventDefault();
    for (const [key, edit] of edits) await save(edit).then(() => edits.delete(key), (error) => (edit.error = error.message));
    if (edits.size) page.refresh();
    else page.go(`${group.page}/plan`);
  }

  function field(key, item, place) {
    const [cluster, error] = [clusterOf(place), edits.get(key)?.error];
    const note = (event) => edits.set(key, { path: item.path, shown: place, ...edits.get(key), address: event.target.value.trim() });
    return [
      h("input", {
        name: "address", value: place.ipAddress ?? "", placeholder: cluster ? "as on the others" : "dynamic", spellcheck: "false", autocomplete: "off", oninput: note,
        "aria-label": `Address of ${item.spec.interface} of ${item.workload.workloadResource}${cluster && ` on ${cluster}`}`, "aria-invalid": String(Boolean(error)),
      }),
      h("div", { role: "alert" }, error && notice("bad", sentence(error))),
    ];
  }

  return {
    title: "Interfaces",
    every: 5000,
    load: () => interfacesOf(group),
    render(items) {
      if (!items.length) return empty("This group has no interfaces", "Add a network controller intent with workloads and their interfaces, with ", code("emcoctl apply -f FILE"), ".");
      const editable = session.mayEdit(group.project);
      const rows = items.flatMap((item) => placesOf(item.spec).map((place) => {
        const key = `${item.path} ${clusterOf(place)}`;
        return {
          key,
          cells: [
            [item.workload.workloadResource, h("small", null, `${item.workload.type} of app ${item.workload.app}`)],
            item.spec.interface,
            [item.spec.name, place.cluster && h("small", null, `on ${clusterOf(place)}`)],
            editable ? field(key, item, place) : code(place.ipAddress || "dynamic"),
          ],
        };
      }));
      const list = table("Interfaces", ["Workload", "Interface", "Network", "Address"], rows);
      return [
        h("p", { class: "soft" }, "These are the intents. A change reaches no cluster before the group is updated; its ", link(`${group.page}/plan`, "plan"), " shows what that would do."),
        editable ? h("form", { onsubmit: submit }, list, h("button", { class: "primary" }, "Save and plan")) : list,
      ];
    },
  };
});
