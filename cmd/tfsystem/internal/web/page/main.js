// Asks the server what is new, and keeps the page at the place that the address names.

import { Grid } from "./grid.js";
import { jobsPanel, overviewPanel } from "./panel.js";
import { runList, summary } from "./runs.js";
import { storyPage, storyTitle } from "./story.js";
import { Table } from "./table.js";
import { byId, fill, link, make, number, placeOf, plural } from "./text.js";
import { timeline } from "./timeline.js";

// The milliseconds until the next question.
const usualDelay = 500;
const readingDelay = 100;
const troubleDelay = 3000;

// A place in a run has run, view and only, and for a selection host and thing. Without a run, the latest is shown.
// One in a story has view, and any of host, key, resource and before.
let place;
let runs = { tag: "", items: [] };
let table = new Table();
// described is what the panel's jobs were last fetched for, and the column that they are in.
let described = {};
let wake = () => {};

const grid = new Grid(byId("grid"), (selection) => go({ run: table.run, ...selection }));

// go adds to the browser's history only when it leaves a run, so that Back does too.
function go(to) {
  if (!byId("run").hidden && to.run === table.run) location.replace(link({ view: place.view, only: place.only, ...to }));
  else location.hash = link(to);
  arrive();
}

async function ask(path, query, signal) {
  const response = await fetch(`api/${path}?${link(query).slice(1)}`, { signal }).catch(() => {
    throw new Error("tfsystem ui does not answer, so this page is out of date.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// Each refresh returns one of these, which says when the next is due.
const after = (delay) => () => new Promise((resolve) => setTimeout(resolve, delay));
const whenRunsChange = (signal) => ask("runs", { has: runs.tag, wait: true }, signal).catch(after(troubleDelay));

function showOnly(id) {
  for (const part of ["blank", "run", "story"]) byId(part).hidden = part !== id;
}

function showBlank(...text) {
  fill(byId("blank"), make("p", ...text));
  showOnly("blank");
}

function press(group, value) {
  for (const button of group.children) button.ariaPressed = button.value === value;
}

function showGrid() {
  const rows = table.select(byId("filter").value, place.only);
  // A link from elsewhere may name one of the resources that share a column.
  const column = described.thing === place.thing && described.column ? described.column : place.thing;
  grid.show(table, rows, place.host, column);
  const hosts = plural(table.rows.length, "host");
  const resources = table.things.filter((thing) => !thing.step).length;
  byId("shown").textContent = (rows.length < table.rows.length ? `${number(rows.length)} of ${hosts}` : hosts) + (resources ? `, ${plural(resources, "resource")}` : "");
}

async function refresh() {
  const here = place;
  const answer = await ask("runs", { has: runs.tag });
  if (answer.runs.tag !== runs.tag) runs = { items: [], ...answer.runs };
  const listed = byId("changing").checked ? runs.items.filter((run) => run.changes.total > 0) : runs.items;
  // Scheduled checks for drift must not take the page away from an apply.
  const newest = listed.find((listedRun) => listedRun.operation !== "drift") ?? listed[0];
  const run = here.view === "story" ? undefined : (here.run ?? newest?.id);
  fill(byId("runs"), runList(listed, run));
  if (here.view === "story") return refreshStory(here);
  if (run !== undefined) return refreshRun(run, here);
  if (!answer.whole) showBlank("Reading the history…");
  else showBlank(runs.items.length > 0 ? "No run has changed anything." : "No runs yet. The next plan or apply will appear here.");
  return after(answer.whole ? usualDelay : readingDelay);
}

async function refreshStory(here) {
  const story = await ask("story", here);
  fill(byId("story-title"), storyTitle(story, here));
  fill(byId("changes"), storyPage(story, here));
  showOnly("story");
  return after(story.whole ? usualDelay : readingDelay);
}

async function refreshRun(run, here) {
  const onTimeline = here.view === "timeline";
  const known = table.run === run ? { fold: table.fold, since: table.version, has: table.thingsTag } : {};
  const answer = await ask("run", { run, ...known, timeline: onTimeline });
  if (answer.missing) {
    showBlank(`The history has no run ${run}. It may have been pruned, or had only reads, which expire. `, make("a", { href: "#" }, "Show the latest run"));
    return whenRunsChange;
  }
  if (!answer.overview) {
    if (table.run !== run || byId("run").hidden) showBlank("Reading the run…");
    return after(readingDelay);
  }
  const isNew = table.run !== run || byId("run").hidden;
  if (table.fold !== answer.fold) table = new Table(run, answer.fold);
  table.update(answer.grid, answer.things);

  showOnly("run");
  press(byId("views"), onTimeline ? "timeline" : "grid");
  for (const id of ["grid", "filter", "only"]) byId(id).hidden = onTimeline;
  byId("timeline").hidden = !onTimeline;
  fill(byId("summary"), summary(answer.overview, answer.now, answer.behind));
  if (onTimeline) fill(byId("timeline"), timeline(answer.timeline));
  showGrid();
  if (isNew) grid.reveal();
  await showPanel(run, here, answer.overview);
  return after(usualDelay);
}

async function showPanel(run, { host, thing }, overview) {
  if (!host) {
    described = {};
    return fill(byId("panel"), overviewPanel(overview));
  }
  // Each look at a host's jobs reads the log, so it waits for news of the host.
  const row = table.byHost.get(host);
  const state = JSON.stringify([run, host, thing, table.fold, table.thingsTag, row?.version]);
  if (state === described.state) return;
  const detail = await ask("jobs", { run, host, thing });
  if (described.host !== host || described.thing !== thing) byId("panel").scrollTop = 0;
  fill(byId("panel"), jobsPanel(detail, run, thing, row));
  described = { state, host, thing, column: detail.column };
  showGrid();
}

async function poll() {
  for (;;) {
    const woken = new Promise((resolve) => (wake = resolve));
    let due = after(usualDelay);
    try {
      if (!document.hidden) due = await refresh();
      byId("trouble").hidden = true;
    } catch (error) {
      fill(byId("trouble"), make("span", error.message));
      byId("trouble").hidden = false;
      due = after(troubleDelay);
    }
    const waiting = new AbortController();
    await Promise.race([woken, due(waiting.signal)]);
    waiting.abort();
  }
}

function arrive() {
  const next = placeOf(location.hash);
  if (place && link(next) === link(place)) return;
  place = next;
  const onStory = place.view === "story";
  document.body.classList.toggle("selecting", !onStory && !!place.host);
  byId("all-changes").ariaCurrent = onStory;
  press(byId("only"), place.only ?? "");
  if (onStory) {
    for (const name of ["host", "key"]) byId("search").elements[name].value = place[name] ?? "";
    byId("changes").scrollTop = 0;
  }
  showGrid();
  grid.reveal();
  wake();
}

addEventListener("hashchange", arrive);
addEventListener("keydown", (event) => event.key === "Escape" && !byId("run").hidden && place.host && go({ run: table.run }));
addEventListener("click", (event) => {
  const anchor = event.target.closest("a");
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(placeOf(anchor.hash));
});
document.addEventListener("visibilitychange", () => wake());
byId("changing").addEventListener("change", () => wake());
byId("filter").addEventListener("input", showGrid);
for (const [id, name] of [["views", "view"], ["only", "only"]]) {
  byId(id).addEventListener("click", ({ target }) => target.matches("button") && go({ ...place, run: table.run, [name]: target.value }));
}
byId("search").addEventListener("submit", (event) => {
  event.preventDefault();
  const { host, key } = event.target.elements;
  go({ view: "story", host: host.value.trim(), key: key.value.trim() });
});
arrive();
poll();
