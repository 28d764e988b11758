// Building elements and wording values. Hosts wrote some of the text, so none is ever parsed as markup.

// In the order in which the server counts them. The grid's letters are their initials.
export const states = ["unchanged", "differs", "changed", "queued", "running", "failed"];

// Where a host may be in a run, unless it is done.
export const standings = {
  running: { color: "running", label: "running" },
  waiting: { color: "queued", label: "waiting", remark: "Waiting for its turn" },
  no_worker: { color: "differs", label: "no worker", remark: "No worker serves its pool" },
  drifted: { color: "differs", label: "drifted" },
  not_reached: { color: "unreached", label: "not reached", remark: "Not reached" },
  cut_short: { color: "failed", label: "cut short", remark: "Cut short; it may be out of service" },
  failed: { color: "failed", label: "failed" },
};

export const byId = (id) => document.getElementById(id);

// make("p.note", { title }, child, ...) takes the properties first, if any. Strings become text.
export function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    const { style, ...properties } = children.shift();
    Object.assign(element, properties);
    Object.assign(element.style, style);
  }
  for (const child of children.flat()) {
    if (child) element.append(typeof child === "string" ? visible(child) : child);
  }
  return element;
}

// fill changes only what differs, so that a redraw costs no selection, focus, scroll position or click.
export function fill(parent, ...children) {
  const wanted = children.flat().filter(Boolean);
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
  wanted.forEach((node, i) => {
    const old = parent.childNodes[i];
    if (!old) return parent.append(node);
    if (old.isEqualNode(node)) return;
    if (old.nodeType !== Node.ELEMENT_NODE || old.nodeName !== node.nodeName) return old.replaceWith(node);
    const copied = (name) => name !== "style" && name !== "open";
    for (const name of old.getAttributeNames().filter(copied)) if (!node.hasAttribute(name)) old.removeAttribute(name);
    for (const name of node.getAttributeNames().filter(copied)) old.setAttribute(name, node.getAttribute(name));
    old.style.cssText = node.style.cssText;
    fill(old, ...node.childNodes);
  });
}

// visible spells out control characters, and those that would reorder the text around them.
export function visible(text) {
  return text.replaceAll("\r\n", "\n").replace(/[^\P{Cc}\n\t]|\p{Bidi_Control}/gu, (character) => {
    const code = character.codePointAt(0).toString(16);
    return code.length <= 2 ? "\\x" + code.padStart(2, "0") : "\\u" + code.padStart(4, "0");
  });
}

// link is the address of a place in the page. Jobs that were published by hand have a run with an empty id.
export const link = (place) => "#" + new URLSearchParams(Object.entries(place).filter(([name, value]) => value || (name === "run" && value === "")));
export const placeOf = (hash) => Object.fromEntries(new URLSearchParams(hash.slice(1)));

// person says whether a worker has checked the name, or the client has only given it.
export function person({ name, verified }) {
  if (!name) return undefined;
  const title = verified ? "A worker has verified that this key signed the jobs." : "The client says so. No key tells people apart.";
  return make("span.person", { title }, name, " ", make(verified ? "em.verified" : "em", verified ? "verified" : "unverified"));
}

const commas = new Intl.NumberFormat("en");
export const number = (count) => commas.format(count);
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (part, whole) => `${(100 * part) / (whole || 1)}%`;

// The server's durations are in nanoseconds.
export const fromServer = (nanoseconds) => nanoseconds / 1e6;

export function duration(milliseconds) {
  const seconds = Math.round(milliseconds / 1000);
  if (milliseconds < 1000) return `${Math.round(Math.max(0, milliseconds))} ms`;
  if (milliseconds < 10000) return `${+(milliseconds / 1000).toFixed(1)} s`;
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
}

const dateAndTime = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const thisYear = new Intl.DateTimeFormat(undefined, dateAndTime);
const anyYear = new Intl.DateTimeFormat(undefined, { ...dateAndTime, year: "numeric" });

export function moment(time) {
  const date = new Date(time);
  return (date.getFullYear() === new Date().getFullYear() ? thisYear : anyYear).format(date);
}
