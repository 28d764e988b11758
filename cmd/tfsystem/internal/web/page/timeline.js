// When a run's jobs ended, and from when to when each resource was read and changed.

import { duration, fromServer, make, number, percent, plural, states } from "./text.js";

const sum = (counts) => counts.reduce((a, b) => a + b, 0);
const tell = (counts) => states.flatMap((state, i) => (counts[i] ? `${number(counts[i])} ${state}` : [])).join(", ");

// shares divides a box among the states.
function shares(counts) {
  return states.map((state, i) => counts[i] > 0 && make(`i.${state}`, { style: { flexGrow: counts[i] } }));
}

// ticks are at round times, about six of them.
function ticks(length) {
  const second = 1000;
  const steps = [0.001, 0.01, 0.05, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 900, 1800, 3600].map((seconds) => seconds * second);
  const step = steps.find((step) => length / step <= 7) ?? Math.ceil(length / 7 / steps.at(-1)) * steps.at(-1);
  return Array.from({ length: Math.ceil((0.93 * length) / step) }, (_, i) => i * step);
}

export function timeline({ lanes, omitted, slots, width }) {
  if (!lanes) return make("p.hint", "No resource has a job of its own in this run.");
  const spans = lanes.flatMap((lane) => [lane.reads, lane.changes]).filter(Boolean);
  const slotLength = fromServer(width);
  const start = Math.min(...spans.map((span) => Date.parse(span.started)));
  const end = Math.max(...spans.map((span) => Date.parse(span.latest)), ...(slots ?? []).map((slot) => Date.parse(slot.from) + slotLength));
  const length = Math.max(1, end - start);
  const stretch = (from, to) => ({ left: percent(Math.max(0, from - start), length), width: percent(to - from, length) });
  const row = (selector, label, children) => make(`div.lane${selector}`, make("span", { title: label }, label), make("div", children));

  const busiest = Math.max(0, ...(slots ?? []).map((slot) => sum(slot.ended)));
  const column = ({ from, ended }) => make("div.slot", {
    title: tell(ended),
    style: { ...stretch(Date.parse(from), Date.parse(from) + slotLength), height: percent(sum(ended), busiest) },
  }, shares(ended));

  const bar = (what, span) => {
    if (!span) return undefined;
    const counts = span.ended.with(states.indexOf("running"), span.open);
    const [from, to] = [Date.parse(span.started), Date.parse(span.latest)];
    return make(`div.span.${what}`, { title: `${what}, ${duration(to - from)}: ${tell(counts)}`, style: stretch(from, to) }, shares(counts));
  };

  return [
    row(".pace", busiest ? `Jobs ended: up to ${number(busiest)} in ${duration(slotLength)}` : "No job has ended", (slots ?? []).map(column)),
    row(".axis", "Thin: reads. Thick: changes.", ticks(length).map((tick) => make("span", { style: { left: percent(tick, length) } }, tick ? duration(tick) : "0"))),
    ...lanes.map((lane) => row("", lane.thing.name, [bar("reads", lane.reads), bar("changes", lane.changes)])),
    omitted > 0 && make("p.hint", `And ${plural(omitted, "more resource")}.`),
  ];
}
