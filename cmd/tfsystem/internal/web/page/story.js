// What all runs have changed: on one host, in one path or resource, or anywhere.

import { link, make, moment, number, person, plural } from "./text.js";

export const storyLink = (of) => link({ view: "story", ...of });

// A path is followed through all resources that have touched it. A command has only its resource.
export const subjectOf = ({ key = "", resource }) => (key.startsWith("/") || !resource ? { key: key.replace(/^(\/[^:]*):.*/s, "$1") } : { resource });

export function storyTitle({ changes, total, whole }, { host, key, resource }) {
  const subject = key ?? (resource && (changes.find((change) => !change.thing.step)?.thing.name ?? "one resource"));
  const title = ["Changes", subject && `to ${subject}`, host && `on ${host}`].filter(Boolean).join(" ");
  return [
    make("h1", title === "Changes" ? "All changes" : title),
    make("p", whole ? `${plural(total, "change")} in all runs, failed ones included. Reads are in their runs.` : "Reading the history…"),
  ];
}

function row({ time, host, hook_host: hookHost, thing, state, removed, result, run, by, actor, operation, commit, labels }) {
  const beneath = (...texts) => make("small", texts.filter(Boolean).join("  ·  "));
  return make("tr",
    make("td.when", moment(time)),
    make("td", make("a", { href: storyLink({ host }) }, host), beneath(hookHost && `ran on ${hookHost}`)),
    make("td", thing.id && make("a", { href: storyLink(subjectOf(thing)) }, thing.name), beneath(!thing.step && thing.plain !== thing.name && thing.plain)),
    make("td.result", make(`a.key.${removed ? "removed" : state}`, { href: link({ run, host, thing: thing.id }) }, result)),
    make("td", person(by), beneath(actor && `for ${actor}`)),
    make("td", make("a", { href: link({ run }) }, [operation, run].filter(Boolean).join(" ") || "by hand"), beneath(commit, labels)));
}

export function storyPage({ changes, total, newer, older, whole }, { before, ...place }) {
  if (!whole) return [];
  return [
    changes.length === 0 && make("p.hint", total > 0 ? "There are no older changes." : "The history has no such change. Names must be whole, and as the configuration has them."),
    changes.length > 0 && make("table",
      make("thead", make("tr", ["When", "Host", "What", "Result", "Who", "Run"].map((heading) => make("th", heading)))),
      make("tbody", changes.map(row))),
    (before || older) && make("p.pages",
      changes.length > 0 && make("span", `${number(newer + 1)} to ${number(newer + changes.length)} of ${number(total)}`),
      before && make("a.newest", { href: link(place) }, "Newest"),
      older && make("a.older", { href: link({ ...place, before: older }) }, "Older")),
  ];
}
