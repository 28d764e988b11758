// Asks the server what is new, and keeps the page at the place that the address names.

import { Grid } from "./grid.js";
import { jobsPanel, overviewPanel } from "./panel.js";
import { runList, summary } from "./runs.js";
import { Table } from "./table.js";
import { byId, fill, link, make, number, plural } from "./text.js";
import { timeline } from "./timeline.js";

const interval = 500;

// place has run, view, and for a selection host, kind and key. Without a run, the latest is shown.
let place = {};
let table = new Table();
let only = "";
// described is what the panel's jobs were last fetched for.
let described = "";
let wake = () => {};

const grid = new Grid(byId("grid"), (selection) => go({ run: table.run, ...selection }));

function go(to) {
  location.hash = link(to);
}

async function ask(path, query) {
  const response = await fetch(`api/${path}?${new URLSearchParams(query)}`).catch(() => {
    throw new Error("tfsystem ui does not answer, so this page is out of date.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function setBlank(text) {
  byId("blank").textContent = text;
  byId("blank").hidden = !text;
  byId("run").hidden = !!text;
}

function press(group, value) {
  for (const button of group.children) button.ariaPressed = button.value === value;
}

function showGrid() {
  const rows = table.select(byId("filter").value, only);
  grid.show(table.things, rows, place);
  const hosts = plural(table.rows.length, "host");
  byId("shown").textContent = `${rows.length < table.rows.length ? `${number(rows.length)} of ${hosts}` : hosts}, ${plural(table.things.length, "resource")}`;
}

// refresh reports whether the server is still reading.
async function refresh() {
  const here = place;
  const { runs, whole } = await ask("runs");
  const run = here.run ?? (whole ? runs[0]?.id : undefined);
  fill(byId("runs"), runList(runs, run));
  if (run === undefined) {
    setBlank(whole ? "No runs yet. The next plan or apply will appear here." : "Reading the history…");
    return !whole;
  }
  const onTimeline = here.view === "timeline";
  const known = table.run === run ? { fold: table.fold, since: table.version } : {};
  const answer = await ask("run", { run, ...known, ...(onTimeline && { timeline: "" }) });
  if (!answer.overview) {
    if (table.run !== run) setBlank("Reading the run…");
    return true;
  }
  if (answer.grid.version === 0) {
    setBlank("The history has no such run.");
    return false;
  }
  if (table.fold !== answer.fold) table = new Table(run, answer.fold);
  table.update(answer.grid);

  setBlank("");
  press(byId("views"), onTimeline ? "timeline" : "grid");
  for (const id of ["grid", "filter", "only"]) byId(id).hidden = onTimeline;
  byId("timeline").hidden = !onTimeline;
  fill(byId("summary"), summary(answer.overview, answer.now));
  if (onTimeline) fill(byId("timeline"), timeline(answer.timeline));
  showGrid();
  await showPanel(run, here, answer.overview);
  return false;
}

async function showPanel(run, { view, ...selection }, overview) {
  if (!selection.host) {
    described = "";
    return fill(byId("panel"), overviewPanel(overview));
  }
  // Each look at a host's jobs reads the log, so it waits for news of the host.
  const query = { ...selection, run };
  const wanted = JSON.stringify([query, table.byHost.get(selection.host)?.version, overview.hosts.waiting > 0]);
  if (wanted !== described) {
    fill(byId("panel"), jobsPanel(await ask("jobs", query), query));
    described = wanted;
  }
}

async function poll() {
  for (;;) {
    const woken = new Promise((resolve) => (wake = resolve));
    let reading = false;
    try {
      if (!document.hidden) reading = await refresh();
      byId("trouble").hidden = true;
    } catch (error) {
      fill(byId("trouble"), make("span", error.message));
      byId("trouble").hidden = false;
    }
    await Promise.race([woken, new Promise((resolve) => setTimeout(resolve, reading ? interval / 5 : interval))]);
  }
}

function arrive() {
  place = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  showGrid();
  grid.reveal();
  wake();
}

addEventListener("hashchange", arrive);
addEventListener("keydown", (event) => event.key === "Escape" && place.host && go({ run: table.run }));
document.addEventListener("visibilitychange", () => wake());
byId("filter").addEventListener("input", showGrid);
byId("views").addEventListener("click", ({ target }) => target.value && go({ ...place, run: table.run, view: target.value }));
byId("only").addEventListener("click", ({ target }) => {
  only = target.value ?? only;
  press(byId("only"), only);
  showGrid();
});
arrive();
poll();
