// The list of runs, and the heading of one.

import { duration, fromServer, link, make, moment, number, percent, person, plural, standings, states } from "./text.js";

const maxRollouts = 3;

const sum = (rollouts, name) => rollouts.reduce((total, rollout) => total + rollout[name], 0);
const through = (rollouts) => `${number(sum(rollouts, "through"))} of ${number(sum(rollouts, "hosts"))}`;
const capital = (word) => word[0].toUpperCase() + word.slice(1);
const shortCommit = (commit) => commit?.replace(/^([0-9a-f]{8})[0-9a-f]+/, "$1");
const labelsOf = (run) => Object.entries(run.labels ?? {}).map(([name, value]) => `${name}=${value}`);

// headline is a run's state in a few words. A rollout counts hosts, and all else jobs.
function headline(run) {
  const rollouts = run.rollouts ?? [];
  const running = rollouts.filter((rollout) => rollout.state === "running");
  const [ended, total] = [run.reads.ended + run.changes.ended, run.reads.total + run.changes.total];
  const [failed, changed, differs] = ["failed", "changed", "differs"].map((state) => run.jobs[states.indexOf(state)]);
  const removed = run.removed ?? 0;
  const counted = (count, word) => count > 0 && `${number(count)} ${word}`;
  let parts = [failed > 0 && `${plural(failed, "job")} failed`, counted(changed - removed, "changed"), counted(removed, "removed")];
  if (running.length > 0) parts = [`running, ${through(running)}`, parts[0]];
  else if (run.active) parts = [ended < total ? `running, ${number(ended)} of ${plural(total, "job")}` : "running", parts[0]];
  else if (rollouts.length > 0) parts = [`stopped after ${through(rollouts)}`, parts[0]];
  else if (!changed) parts.push(differs > 0 && plural(differs, "difference"));
  // A plan that finds the hosts as they were left may still have changes to make.
  const nothing = ["plan", "drift"].includes(run.operation) ? "no drift" : "no changes";
  return capital(parts.filter(Boolean).join(", ") || nothing);
}

export function runList(runs, current) {
  return runs.map((run) => {
    const origin = [shortCommit(run.commit), ...labelsOf(run)].filter(Boolean).join(" ");
    return make("a", { href: link({ run: run.id }), title: [run.dir, origin].filter(Boolean).join("\n"), ariaCurrent: run.id === current },
      make(`strong.key.${run.state}`, moment(run.started), make("small", run.operation)),
      make("span", headline(run)),
      make("span", person(run.by) ?? "published by hand", run.actor && ` for ${run.actor}`),
      origin && make("span.labels", origin));
  });
}

function bar(state, label, { ended, total }) {
  return total > 0 && make(`div.progress.${state}`,
    make("span", label),
    make("div.track", make("div", { style: { width: percent(ended, total) } })),
    make("span", `${number(ended)} / ${number(total)}`));
}

// Jobs are counted only once they are submitted, so their bars may be full while a rollout is far from it.
function bars({ state, reads, changes, rollouts = [] }) {
  const ofJobs = rollouts.length === 0 && (state === "running" || state === "changed") ? state : "none";
  return [bar(ofJobs, "Reads", reads), bar(ofJobs, "Changes", changes), bar(state, "Rollout", { ended: sum(rollouts, "through"), total: sum(rollouts, "hosts") })];
}

function rolloutLine(rollout) {
  const running = rollout.state === "running";
  const notes = [
    running ? `Running, ${through([rollout])} hosts` : `Stopped after ${through([rollout])} hosts`,
    rollout.pause && `next batch in ${duration(fromServer(rollout.pause))}`,
    rollout.state === "abandoned" && "its provider has gone",
  ];
  return make(`p.rollout.key.${running ? "running" : "failed"}`, make("strong", `Rollout ${rollout.thing.name}`.trim()), `  ${notes.filter(Boolean).join("; ")}`);
}

function figures(run) {
  const figure = (state, count, label) => make(`div.figure.${count ? state : "none"}`, make("strong", number(count)), make("span", label));
  const { done = 0 } = run.hosts;
  const hosts = done === 1 ? "host" : "hosts";
  return [
    figure(run.state === "changed" ? "changed" : "plain", done, run.changes.total > 0 || run.active ? `${hosts} done` : `${hosts} the same`),
    ...Object.entries(standings).map(([standing, { color, label }]) => {
      const count = run.hosts[standing] ?? 0;
      return (count > 0 || standing === "failed" || (standing === "running" && run.active)) && figure(color, count, label);
    }),
  ];
}

function origin(run) {
  const claimed = run.by.verified && (run.user || run.machine) && `as ${run.user ?? ""}@${run.machine ?? ""}`;
  const commit = run.commit && make("span", { title: run.commit }, `commit ${shortCommit(run.commit)}`);
  const facts = [moment(run.started), person(run.by), claimed, run.actor && `for ${run.actor}`, commit, ...labelsOf(run), run.dir];
  return make("p.origin", facts.filter(Boolean).map((fact) => make("span", fact)));
}

export function summary(run, now, behind) {
  const length = duration(new Date(run.active ? now : run.latest) - new Date(run.started));
  const rollouts = run.rollouts ?? [];
  return [
    make("div.about",
      make("h1",
        make("span", run.id ? `${capital(run.operation || "run")} ${run.id}` : "Jobs without a run"),
        make(`span.badge.${run.state}`, headline(run)),
        make("small", run.active ? `for ${length}` : `took ${length}`, behind && "; the page is catching up")),
      origin(run)),
    make("div.bars", bars(run)),
    make("div.figures", figures(run)),
    rollouts.length > 0 && make("div.rollouts",
      rollouts.slice(0, maxRollouts).map(rolloutLine),
      rollouts.length > maxRollouts && make("p", `And ${plural(rollouts.length - maxRollouts, "more rollout")}.`)),
  ];
}
