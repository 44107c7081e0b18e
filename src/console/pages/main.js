// Finds the view of the URL, and keeps it fresh.
// A view has a title, load() and render(data), and with `every` is loaded again after so many milliseconds.

import { Lost } from "./api.js";
import { cellView } from "./cell.js";
import { changesView } from "./changes.js";
import { clustersView } from "./clusters.js";
import { h, show } from "./dom.js";
import { gridView } from "./grid.js";
import { interfacesView } from "./interfaces.js";
import { overviewView } from "./overview.js";
import { empty, link, notice } from "./parts.js";
import { planView } from "./plan.js";
import { identify, session, signInView } from "./session.js";
import { topologyView } from "./topology.js";

const group = "groups/:project/:compositeApp/:version/:name";
const routes = [
  ["", overviewView],
  ["clusters", clustersView],
  ["clusters/:provider/:cluster", topologyView],
  [group, gridView],
  [`${group}/on/:cluster/:app`, cellView],
  [`${group}/changes`, changesView],
  [`${group}/plan`, planView],
  [`${group}/interfaces`, interfacesView],
];

const retryPause = 2000;
const [top, connection, main, dialog] = ["top", "connection", "view", "dialog"].map((id) => document.getElementById(id));
const segments = () => location.pathname.split("/").slice(2).filter(Boolean);

function viewOf(page) {
  for (const [pattern, make] of routes) {
    const parts = pattern.split("/").filter(Boolean);
    if (parts.length === segments().length && parts.every((part, i) => part[0] === ":" || part === segments()[i])) {
      return make(page, Object.fromEntries(parts.map((part, i) => [part.slice(1), decodeURIComponent(segments()[i])])));
    }
  }
  return { title: "Not found", load() {}, render: () => empty("There is no such page", "Go to the ", link("/ui/", "groups"), ".") };
}

let current;

// Page is one visit to a URL.
class Page {
  query = (name) => new URLSearchParams(location.search).get(name) ?? "";
  reopen = () => open();

  go(url, state = null) {
    history.pushState(state, "", url);
    open(true);
  }

  // filter changes the query, and what is shown of the data that is there.
  filter(values) {
    const url = new URL(location.href);
    for (const [name, value] of Object.entries({ page: "", ...values })) {
      if (value) url.searchParams.set(name, value);
      else url.searchParams.delete(name);
    }
    history.replaceState(null, "", url);
    this.redraw();
  }

  redraw() {
    if (this === current && this.loadedAt) show(main, this.view.render(this.data));
  }

  async refresh() {
    clearTimeout(this.timer);
    const [began, turn] = [performance.now(), (this.turn = Symbol())];
    const stale = () => this !== current || this.turn !== turn;
    let pause = retryPause;
    try {
      if (!this.view) {
        await identify();
        this.view = viewOf(this);
      }
      if (stale()) return;
      this.frame();
      const data = await this.view.load();
      if (stale()) return;
      [this.data, this.loadedAt, pause] = [data, new Date(), this.view.every];
      this.connected();
      this.redraw();
    } catch (error) {
      if (stale()) return;
      if (error.code === 401) {
        session.end(error.message);
        dialog.close();
        [this.view, this.loadedAt] = [signInView(this), null];
        return this.refresh();
      }
      this.connected(error instanceof Lost && error);
      if (!(error instanceof Lost)) {
        [this.loadedAt, pause] = [null, this.view?.every && 5 * retryPause];
        show(main, notice("bad", error.message), h("p", null, "Go to the ", link("/ui/", "groups"), "."));
      }
    }
    // A slow server is asked less often, and a hidden tab does not ask.
    if (pause) this.timer = setTimeout(() => document.hidden || this.refresh(), Math.max(pause, Math.min(3 * (performance.now() - began), 10_000)));
  }

  connected(lost) {
    main.classList.toggle("stale", Boolean(lost));
    const since = this.loadedAt ? ` This page is as it was at ${this.loadedAt.toLocaleTimeString()}.` : "";
    show(connection, lost && notice("bad", h("strong", null, "Connection lost. "), lost.message, since, " Trying again."));
  }

  frame() {
    document.title = `${this.view.title} · EMCO`;
    const inClusters = segments()[0] === "clusters";
    const signOut = () => {
      session.end("");
      open();
    };
    show(top,
      h("a", { class: "brand", href: "/ui/" }, h("img", { src: "/ui/assets/icon.svg", alt: "" }), "EMCO"),
      session.user && h("nav", { "aria-label": "Main" }, link("/ui/", "Groups", !inClusters), link("/ui/clusters", "Clusters", inClusters)),
      session.user && session.user.via !== "none" && h("span", { class: "user" }, session.user.name, h("button", { onclick: signOut }, "Sign out")));
  }
}

function open(moved) {
  clearTimeout(current?.timer);
  dialog.close();
  current = new Page();
  main.replaceChildren(h("p", { class: "soft" }, "Loading…"));
  if (moved) {
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  current.refresh();
}

document.addEventListener("click", (event) => {
  const href = event.target.closest("a")?.getAttribute("href");
  if (href === "#view") {
    event.preventDefault();
    main.focus();
  } else if (href?.startsWith("/ui/") && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
    event.preventDefault();
    current.go(href);
  }
});
document.addEventListener("visibilitychange", () => document.hidden || (current.loadedAt && !current.view.every) || current.refresh());
addEventListener("popstate", () => open());
addEventListener("resize", () => current.redraw());
open();
