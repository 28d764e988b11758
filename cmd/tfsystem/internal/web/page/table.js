// The hosts and resources of one run, as the server has sent them.

import { standings } from "./text.js";

const byName = new Intl.Collator("en", { numeric: true }).compare;

// A resource's own column has no step.
const steps = ["drain", undefined, "activate", "check", "return"];

const isFailed = (row) => row.standing === "failed" || row.standing === "cut_short";
// A host that a run has repaired still counts, so that its row stays where it was.
const hasDrifted = (row) => row.drift !== undefined;

const filters = {
  failed: isFailed,
  drifted: hasDrifted,
  running: (row) => row.standing === "running" || /[qr]/.test(row.cells),
  changed: (row) => /[cx]/.test(row.cells),
  unreached: (row) => row.standing === "waiting" || row.standing === "not_reached",
};

export class Table {
  version = 0;
  // things is in the order of the columns, and columnOf has the column for each of the server's numbers.
  things = [];
  columnOf = [];
  // rows is in the order of the hosts' names.
  rows = [];
  byHost = new Map();

  constructor(run, fold) {
    this.run = run;
    this.fold = fold;
  }

  update({ version, rows = [] }, { tag, items = [] }) {
    const known = this.rows.length;
    this.version = version;
    if (tag !== this.thingsTag) this.arrange(items);
    this.thingsTag = tag;
    for (const { host, standing, cells, failure, drift } of rows) {
      if (!this.byHost.has(host)) {
        this.byHost.set(host, { host, lowerCase: host.toLowerCase() });
        this.rows.push(this.byHost.get(host));
      }
      Object.assign(this.byHost.get(host), { standing, cells, failure, drift, version });
    }
    if (this.rows.length > known) this.rows.sort((a, b) => byName(a.host, b.host));
  }

  // arrange keeps the steps of a rollout with their resource, and in their order.
  arrange(things) {
    const byResource = Map.groupBy(things, (thing) => thing.resource ?? thing.id);
    this.things = [...byResource.values()].flatMap((own) => own.sort((a, b) => steps.indexOf(a.step) - steps.indexOf(b.step)));
    const columns = new Map(this.things.map((thing, column) => [thing, column]));
    this.columnOf = things.map((thing) => columns.get(thing));
  }

  // cellsOf returns [column, letter] for each of a row's. A number in a row skips that many of the server's things.
  cellsOf(row) {
    let next = 0;
    return Array.from(row.cells.matchAll(/(\d*)(\D)/g), ([, skip, letter]) => {
      next += Number(skip) + 1;
      return [this.columnOf[next - 1], letter];
    });
  }

  // select returns the hosts whose name has the text, and that pass the filter if there is one. Failed hosts lead, and drifted ones follow.
  select(text, only) {
    const part = text.trim().toLowerCase();
    const passes = Object.hasOwn(filters, only) ? filters[only] : () => true;
    const rows = this.rows.filter((row) => row.lowerCase.includes(part) && passes(row));
    const { failed = [], drifted = [], rest = [] } = Object.groupBy(rows, (row) => (isFailed(row) ? "failed" : hasDrifted(row) ? "drifted" : "rest"));
    return failed.concat(drifted, rest);
  }
}

// remarkOf is what a row's cells do not say.
export function remarkOf(row) {
  if (row.standing === "failed") return row.failure;
  if (row.standing === "drifted") return `Drifted: ${row.drift}`;
  if (row.standing !== "done") return standings[row.standing].remark;
  if (hasDrifted(row)) return `Had drifted: ${row.drift}`;
  return row.cells === "" ? "Checked; no difference" : undefined;
}
