// The hosts and resources of one run, as the server has sent them.

const byName = new Intl.Collator("en", { numeric: true }).compare;

export class Table {
  version = 0;
  things = [];
  // rows is in the order of the hosts' names.
  rows = [];
  byHost = new Map();

  constructor(run, fold) {
    this.run = run;
    this.fold = fold;
  }

  update({ version, things = [], rows = [] }) {
    const known = this.rows.length;
    this.version = version;
    this.things = this.things.concat(things);
    for (const { host, cells, failure } of rows) {
      if (!this.byHost.has(host)) {
        this.byHost.set(host, { host, lowerCase: host.toLowerCase() });
        this.rows.push(this.byHost.get(host));
      }
      Object.assign(this.byHost.get(host), { cells, failure, version, failed: cells.includes("f") });
    }
    if (this.rows.length > known) this.rows.sort((a, b) => byName(a.host, b.host));
  }

  // select returns the hosts whose name has the text and, if there are letters, a cell with one of them. Failed hosts lead.
  select(text, letters) {
    const part = text.trim().toLowerCase();
    const state = new RegExp(letters && `[${letters}]`);
    const rows = this.rows.filter((row) => row.lowerCase.includes(part) && state.test(row.cells));
    return rows.filter((row) => row.failed).concat(rows.filter((row) => !row.failed));
  }
}

// cellsOf yields [column, letter]. A number in a row skips that many columns.
export function* cellsOf(row) {
  let column = 0;
  for (const [, skip, letter] of row.cells.matchAll(/(\d*)(\D)/g)) {
    column += Number(skip);
    yield [column++, letter];
  }
}
