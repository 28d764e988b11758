// The panel beside the grid: what needs attention in a run, or the jobs of a selection.

import { storyLink, subjectOf } from "./story.js";
import { remarkOf } from "./table.js";
import { duration, fromServer, link, make, moment, number, person } from "./text.js";

// notes is a list, whose title says so if there are more hosts of its sort.
function notes(run, title, state, list, hosts = 0) {
  if (!list?.length) return undefined;
  return make("section.notes", make("h2", hosts > list.length ? `${title}: first ${list.length} of ${number(hosts)}` : title),
    list.map(({ host, thing, took, text, more }) => make("a", { href: link({ run, host, thing: thing?.id }) },
      make(`strong.key.${state}`, host),
      make("span.took", took && duration(fromServer(took))),
      thing && make("span.thing", thing.name),
      text && make("span.why", more ? `${text} (and ${more} more)` : text))));
}

export function overviewPanel({ id, hosts, failures, unreached, drifts, waits, slowest }) {
  return [
    notes(id, "Failed", "failed", failures, hosts.failed),
    notes(id, "Not reached", "unreached", unreached, (hosts.cut_short ?? 0) + (hosts.not_reached ?? 0)),
    notes(id, "Drifted", "differs", drifts, hosts.drifted),
    notes(id, "Waiting", "running", waits?.slice(0, 5)),
    notes(id, "Slowest hosts", "unchanged", slowest?.slice(0, 5)),
    make("p.hint", "Select a cell or a host to see its jobs."),
  ];
}

function facts(pairs) {
  return make("dl", pairs.filter(([, value]) => value).flatMap(([name, value]) => [make("dt", name), make("dd", value)]));
}

function tail(stream, name, { text, dropped } = {}) {
  return text && [
    make("h4", dropped ? `${name}, without its first ${number(dropped)} bytes` : name),
    // The outer box keeps the end in view as more arrives.
    make(`div.output.${stream}`, make("pre", text)),
  ];
}

function jobCard(job, host) {
  const { thing } = job;
  const folded = (name, json) => json && make("details", make("summary", name), make("pre", json));
  const subject = thing && subjectOf(thing);
  return make("article",
    make("h3", make("span", thing?.name ?? "The host itself"), make(`span.badge.${job.removal ? "removed" : job.state}`, job.word)),
    job.failure && make("p.failure", job.failure.message),
    job.reason && make("pre.reason", job.reason),
    job.withheld && make("p.withheld", job.withheld),
    job.erased && make("p.withheld", `Its commands, output and content were erased on ${moment(job.erased)}.`),
    job.sealed && make("p.withheld", "Its commands and output are encrypted. To read them, put commands.xk in the --keys folder."),
    tail("stderr", "Standard error", job.stderr),
    tail("stdout", "Standard output", job.stdout),
    facts([
      ["Status", job.why],
      ["Thing", !thing?.step && thing?.plain !== thing?.name && thing.plain],
      ["Ran on", job.host !== host && job.host],
      ["Code", job.failure?.code],
      ["Found", job.drift?.join(", ")],
      ["Action", job.action],
      ["By", person(job.by)],
      ["Started", moment(job.started)],
      ["Took", job.took && duration(fromServer(job.took))],
      ["Worker", job.worker],
      ["Job", job.id],
    ]),
    folded("Wanted", job.spec), folded("Before", job.before), folded("After", job.after),
    subject && make("a.story", { href: storyLink(subject) }, `All changes to ${subject.key ?? "this resource"}`));
}

// jobsPanel is for one thing's jobs, or without one for all that the host has in the run.
export function jobsPanel({ host, jobs, cut }, run, thing, row) {
  // Differences lead too, unless a change has settled them.
  const settled = jobs?.some((job) => job.action === "converge");
  const rank = (job) => (settled ? ["failed"] : ["differs", "failed"]).indexOf(job.state);
  const ordered = (jobs ?? []).toReversed().toSorted((a, b) => rank(b) - rank(a));
  const remark = row && !row.failure && remarkOf(row);
  return [
    make("header",
      make("h2", thing ? make("a", { href: link({ run, host }), title: "Its jobs in this run" }, host) : host),
      make("a.story", { href: storyLink({ host }), title: "What all runs have changed on it" }, "All its jobs"),
      make("a.close", { href: link({ run }), ariaLabel: "Close" }, "×")),
    remark && make("p.hint", remark),
    ...ordered.map((job) => jobCard(job, host)),
    ordered.length === 0 && (thing || !remark) && make("p.hint", row ? "It has no such job in this run." : "It is not in this run."),
    cut && make("p.hint", "Earlier jobs are left out. Select a cell to see them."),
  ];
}
