// The list of runs, and the heading of one.

import { duration, link, make, moment, number, percent, plural, states } from "./text.js";

const who = (run) => [run.user, run.machine].filter(Boolean).join("@");

// verdict is a run's state, and that in words.
function verdict(run) {
  const [ended, total] = [run.reads.ended + run.changes.ended, run.reads.total + run.changes.total];
  const [failed, changed, differs] = ["failed", "changed", "differs"].map((state) => run.jobs[states.indexOf(state)]);
  if (run.active) return ["running", `${number(ended)} of ${failed ? `${number(total)}, ${number(failed)} failed` : plural(total, "job")}`];
  if (failed) return ["failed", `${number(failed)} failed, ${number(changed)} changed`];
  if (changed) return ["changed", `${number(changed)} changed`];
  if (differs) return ["differs", plural(differs, "difference")];
  return ["unchanged", "no changes"];
}

export function runList(runs, current) {
  return runs.map((run) => {
    const [state, words] = verdict(run);
    return make("a", { href: link({ run: run.id }), title: run.dir ?? "", ariaCurrent: run.id === current },
      make(`strong.key.${state}`, moment(run.started)),
      make("span", words),
      make("span", who(run) || run.id || "published by hand"));
  });
}

function bar(label, { ended, total }) {
  return total > 0 && make(`div.progress.${ended < total ? "running" : "changed"}`,
    make("span", label),
    make("div.track", make("div", { style: { width: percent(ended, total) } })),
    make("span", `${number(ended)} / ${number(total)}`));
}

function figure(state, count, label) {
  return make(`div.figure.${count ? state : "none"}`, make("strong", number(count)), make("span", label));
}

export function summary(run, now) {
  const length = duration(new Date(run.active ? now : run.latest) - new Date(run.started));
  const { done, running, waiting, failed } = run.hosts;
  return [
    make("div.about",
      make("h1", run.id ? `Run ${run.id}` : "Jobs without a run", make(`span.badge.${verdict(run)[0]}`, run.active ? `running for ${length}` : `took ${length}`)),
      make("p", [who(run), run.dir, moment(run.started)].filter(Boolean).join("  ·  "))),
    make("div.bars", bar("Reads", run.reads), bar("Changes", run.changes)),
    make("div.figures",
      figure("changed", done, "hosts done"),
      figure("running", running, "running"),
      waiting > 0 && figure("differs", waiting, "no worker"),
      figure("failed", failed, "failed")),
  ];
}
