// Turns data into text and elements. Nothing here parses markup, so what clients chose can only ever be text.

export const byId = id => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(child => child !== null && child !== false));
  return made;
}

// As in the broker's log, a character that would hide or reorder text is spelt out.
export const printable = text => text.replace(
  /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, it => "\\u" + it.charCodeAt(0).toString(16).padStart(4, "0"));

export const name = text => element("span", "name", printable(text));
export const pill = (text, tone) => element("span", `pill ${tone}`, text);
export const none = () => element("span", "faint", "–");

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = value => whole.format(value);
export const short = value => compact.format(Math.round(value * 10) / 10);
export const amount = value => element("span", value ? "" : "faint", count(value));
export const milliseconds = value => `${value.toFixed(Math.abs(value) < 10 ? 2 : 0)} ms`;

export function duration(seconds) {
  if (seconds < 120) return `${Math.floor(seconds)} s`;
  if (seconds < 2 * 3600) return `${Math.floor(seconds / 60)} min`;
  return seconds < 48 * 3600 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86400)} days`;
}

export const ago = seconds => seconds < 1 ? "just now" : `${duration(seconds)} ago`;

export function bytes(value) {
  const step = Math.min(4, Math.floor(Math.log2(Math.max(1, value)) / 10));
  return `${+(value / 1024 ** step).toFixed(1)} ${["B", "KiB", "MiB", "GiB", "TiB"][step]}`;
}

// Why a queue's messages are where they are.
export function standing(queue) {
  if (queue.unbound) return pill("key no longer covers it", "bad");
  if (queue.kind === "history") return pill(`keeps ${bytes(queue.bytes)} of ${bytes(queue.maxBytes)}`, "faint");
  if (queue.kind === "group" && queue.consumers) {
    const order = queue.orderBy === "none" ? "in any order" : `in order by ${queue.orderBy}`;
    return queue.oldestSeconds > 30 ? pill(`behind, ${order}`, "warn") : pill(`shared, ${order}`, "good");
  }
  if (queue.ready + queue.unacked === 0) return pill(queue.consumers ? "up to date" : "empty", queue.consumers ? "good" : "faint");
  if (queue.consumers) return queue.oldestSeconds > 30 ? pill("consumer is behind", "warn") : pill("delivering", "good");
  if (queue.kind === "parked") return pill("handler failed", "bad");
  if (queue.client === null) return pill("no consumer", "warn");
  return pill(queue.clientPresent ? "client does not read it" : `client away ${duration(queue.clientSeenSeconds)}`, "warn");
}
