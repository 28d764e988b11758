// The panel beside the grid: what needs attention in a run, or the jobs of a selection.

import { duration, fromServer, link, make, moment, number, thingName } from "./text.js";

function notes(run, title, state, list) {
  return list?.length > 0 && make("section.notes", make("h2", title), list.map(({ host, kind, key, took, text, more }) =>
    make("a", { href: link({ run, host, kind, key }) },
      make(`strong.key.${state}`, host),
      make("span.took", took && duration(fromServer(took))),
      make("span.thing", thingName({ kind, key })),
      text && make("span.why", more ? `${text} (and ${more} more)` : text))));
}

export function overviewPanel({ id, hosts, failures, waits, slowest }) {
  const failed = hosts.failed > failures?.length ? `Failed: first ${failures.length} of ${number(hosts.failed)}` : "Failed";
  return [
    notes(id, failed, "failed", failures),
    notes(id, "Waiting", "running", waits?.slice(0, 5)),
    notes(id, "Slowest hosts", "unchanged", slowest?.slice(0, 5)),
    make("p.hint", "Select a cell or a host to see its jobs."),
  ];
}

function facts(pairs) {
  return make("dl", pairs.filter(([, value]) => value).flatMap(([name, value]) => [make("dt", name), make("dd", value)]));
}

function output({ output, dropped }) {
  return output && [
    make("h4", dropped ? `Output, without its first ${number(dropped)} bytes` : "Output"),
    // The outer box keeps the end in view as more arrives.
    make("div.output", make("pre", output.map(({ stream, text }) => make(stream === "stderr" ? "span.stderr" : "span", text)))),
  ];
}

function jobCard(job) {
  const folded = (name, json) => json && make("details", make("summary", name), make("pre", json));
  return make("article",
    make("h3", make("span", thingName(job)), make(`span.badge.${job.state}`, job.state)),
    job.failure && make("p.failure", job.failure.message),
    facts([
      ["Status", job.why],
      ["Code", job.failure?.code],
      ["Found", job.drift?.join(", ")],
      ["Action", job.action],
      ["Started", moment(job.started)],
      ["Took", job.took && duration(fromServer(job.took))],
      ["Worker", job.worker],
      ["Job", job.id],
    ]),
    job.sealed && make("p.hint", "Its commands and output are encrypted. To read them, put commands.xk in the --keys folder."),
    output(job),
    folded("Wanted", job.spec), folded("Before", job.before), folded("After", job.after));
}

export function jobsPanel({ host, jobs, cut }, { run, kind }) {
  const newestFirst = (jobs ?? []).toReversed();
  const isFailed = (job) => job.state === "failed";
  return [
    make("header",
      make("h2", host),
      kind !== undefined && make("a", { href: link({ run, host }) }, "All its jobs"),
      make("a.close", { href: link({ run }), ariaLabel: "Close" }, "×")),
    ...newestFirst.filter(isFailed).map(jobCard),
    ...newestFirst.filter((job) => !isFailed(job)).map(jobCard),
    !jobs && make("p.hint", "It has no such job in this run."),
    cut && make("p.hint", "Earlier jobs are left out. Select a cell to see them."),
  ];
}
