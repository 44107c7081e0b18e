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

// save refuses to overwrite an address that is no longer the one shown, and keeps all else as it is now.
async function save(item, index, address) {
  const { value, etag } = await send("GET", `/v2${item.path}`);
  const [place, shown] = [placesOf(value.spec)[index], placesOf(item.spec)[index]];
  if (JSON.stringify(place) !== JSON.stringify(shown)) throw new Error("somebody has changed this interface meanwhile: reload the page");
  place.ipAddress = address;
  await send("PUT", `/v2${item.path}`, { body: value, headers: { "If-Match": etag } });
}

export const interfacesView = groupView("/interfaces", (page, group) => {
  let items;
  const errors = new Map();

  function address(item, place, index) {
    if (!session.mayEdit(group.project)) return place.ipAddress ? code(place.ipAddress) : "dynamic";
    const key = `${item.path} ${index}`;
    const submit = async (event) => {
      event.preventDefault();
      try {
        await save(item, index, event.target.elements.address.value.trim());
        page.go(`${group.page}/plan`);
      } catch (error) {
        errors.set(key, error.message);
        page.redraw();
      }
    };
    const label = `Address of ${item.spec.interface} of ${item.workload.workloadResource}${index ? ` on ${place.cluster}` : ""}`;
    return [
      h("form", { class: "inline", onsubmit: submit },
        h("input", { name: "address", value: place.ipAddress ?? "", placeholder: index ? "as on the others" : "dynamic", "aria-label": label, "aria-invalid": String(errors.has(key)), spellcheck: "false", autocomplete: "off" }),
        h("button", null, "Save and plan")),
      h("div", { role: "alert" }, errors.has(key) && notice("bad", sentence(errors.get(key)))),
    ];
  }

  return {
    title: "Interfaces",
    load: async () => (items ??= await interfacesOf(group)),
    render() {
      if (!items.length) return empty("This group has no interfaces", "Add a network controller intent with workloads and their interfaces, with ", code("emcoctl apply -f FILE"), ".");
      const rows = items.flatMap((item) => placesOf(item.spec).map((place, index) => ({
        key: `${item.path} ${index}`,
        cells: [
          [item.workload.workloadResource, h("small", null, `${item.workload.type} of app ${item.workload.app}`)],
          item.spec.interface,
          [item.spec.name, index > 0 && h("small", null, `on ${place.clusterProvider}+${place.cluster}`)],
          address(item, place, index),
        ],
      })));
      return [
        h("p", { class: "soft" }, "These are the intents. A change reaches no cluster before you have seen its ", link(`${group.page}/plan`, "plan"), " and updated the group."),
        table("Interfaces", ["Workload", "Interface", "Network", "Address"], rows),
      ];
    },
  };
});
