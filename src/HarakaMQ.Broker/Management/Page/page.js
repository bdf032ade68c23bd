// Polls the broker while the page is visible, and fills in its parts.
import { load } from "./access.js";
import { Chart } from "./chart.js";
import { peek } from "./peek.js";
import { Table, PagedTable } from "./table.js";
import { byId, element, name, pill, none, printable, count, short, amount, milliseconds, duration, ago, bytes, standing } from "./show.js";

const PollMs = 1000;
const PollsPerTableRefresh = 2;

// A member in one of these states counts what others took long ago, or misses what they take now.
const OutOfStep = ["joining", "catching-up", "cut-off", "disk-full"];

const rates = new Chart(byId("rates"), [
  { label: "Published", tone: "good" }, { label: "Delivered", tone: "blue" }, { label: "Acknowledged", tone: "violet" }]);
const backlog = new Chart(byId("backlog"), [{ label: "Waiting", tone: "warn" }, { label: "With consumers", tone: "blue" }]);
const optional = (value, show) => value === null ? none() : show(value);

const queues = new PagedTable(byId("queues"), {
  load: query => load(`api/queues?${query}`),
  fail,
  search: byId("queue-search"),
  open: peek,
  keyOf: queue => queue.id,
  nothing: "No queues yet. Make one with: haraka sub 'sensors.#' --id me",
  noMatch: "No subscription matches this topic, and no queue has it in its name. A message to it would reach nobody.",
  columns: [
    {
      title: "Queue", sort: "name",
      cell: it => [element("button", "bare name", printable(it.name)), it.matchesTopic && pill("gets this topic", "blue")],
    },
    { title: "State", cell: it => [standing(it), " ", it.parked > 0 && pill(`${count(it.parked)} parked`, "bad")] },
    { title: "Ready", sort: "ready", class: "number", cell: it => amount(it.ready) },
    { title: "Unacked", sort: "unacked", class: "number", cell: it => amount(it.unacked) },
    { title: "Consumers", sort: "consumers", class: "number minor", cell: it => amount(it.consumers) },
    { title: "Oldest", sort: "oldest", class: "number", cell: it => optional(it.oldestSeconds, duration) },
  ],
});

const clients = new PagedTable(byId("clients"), {
  load: query => load(`api/clients?${query}`),
  fail,
  search: byId("client-search"),
  nothing: "No client has been in touch yet.",
  noMatch: "No client has this in its name.",
  columns: [
    { title: "Client", sort: "name",
      cell: it => [name(it.name), it.protocol !== "haraka" && [" ", pill(it.protocol.toUpperCase(), "faint")]].flat() },
    {
      title: "State",
      cell: it => it.revoked ? pill("revoked", "bad") : pill(it.state, { listening: "good", active: "blue", away: "faint" }[it.state]),
    },
    { title: "Address", class: "minor faint", cell: it => [it.address ?? "–", it.member !== null && ` at ${printable(it.member)}`] },
    { title: "Last seen", sort: "seen", class: "number", cell: it => ago(it.seenSeconds) },
    { title: "Round trip", sort: "roundTrip", class: "number minor", cell: it => optional(it.roundTripMs, milliseconds) },
    {
      title: "Loss", sort: "loss", class: "number",
      cell: it => optional(it.loss, loss => element("span", loss >= 0.05 ? "warn" : "", `${+(100 * loss).toFixed(1)}%`)),
    },
    { title: "Pending", sort: "pending", class: "number", cell: it => amount(it.waiting + it.unacked) },
  ],
});

const RoleTones = {
  master: "good", follower: "blue", replica: "blue", down: "bad", "cut-off": "bad", "disk-full": "bad", "disk-slow": "warn",
};
const members = new Table(byId("members"), [
  { title: "Member", cell: it => name(it.name) },
  { title: "Role", cell: it => pill(it.state, RoleTones[it.state] ?? "warn") },
  { title: "Address", class: "minor faint", cell: it => it.address },
  { title: "Lag in cuts", class: "number", cell: it => optional(it.lag, amount) },
  { title: "Clock offset", class: "number", cell: it => optional(it.clockOffsetMs, milliseconds) },
]);

function showHealth(label, tone, trouble) {
  Object.assign(byId("health"), { textContent: label, className: `pill ${tone}` });
  byId("trouble").hidden = !trouble;
  if (byId("trouble").textContent !== (trouble ?? "")) byId("trouble").textContent = trouble;
}

function showFlow({ messages, queues }, rate) {
  const stage = (title, value, note, tone) =>
    element("div", "", element("span", "faint", title), element("strong", tone || "", value), element("small", "", note));
  byId("flow").replaceChildren(
    stage("Published", rate("published"), `${count(messages.published)} since the start`),
    stage("Waiting", count(queues.ready), `${count(queues.unattended)} of ${count(queues.count)} queues unread`,
      queues.unattended && "warn"),
    stage("With consumers", count(queues.unacked), `${count(queues.consumers)} consuming`),
    stage("Acknowledged", rate("acknowledged"), `${count(messages.acknowledged)} since the start`),
    stage("Parked", count(queues.parked), `${count(messages.givenUp)} expired or rejected`, queues.parked && "bad"),
    stage("Reached no queue", count(messages.unrouted), "since the start", messages.unrouted && "warn"));
}

function showFacts({ disk, datagrams, sessions, mqttConnections, amqpConnections, retained, incidents, uplink, sites }) {
  byId("disk").value = disk.usedBytes / Math.min(disk.maxBytes, disk.usedBytes + disk.freeBytes || 1);
  byId("facts").replaceChildren(...[
    ...uplink ? [
      ["Uplink", `${uplink.state}, to ${printable(uplink.address)}`],
      ["Waiting for the hub", `${count(uplink.messages)} messages, ${bytes(uplink.bytes)}`
        + (uplink.oldestSeconds === null ? "" : `, the oldest from ${ago(uplink.oldestSeconds)}`)],
    ] : [],
    ...sites ? [["Sites", count(sites)]] : [],
    ["Log", `${bytes(disk.usedBytes)} of ${bytes(disk.maxBytes)}`],
    ["Free on disk", bytes(disk.freeBytes)],
    ["Retained topics", count(retained)],
    ["Sessions", count(sessions)],
    ["MQTT connections", count(mqttConnections)],
    ["AMQP connections", count(amqpConnections)],
    ["Datagrams", `${short(datagrams.received)} in, ${short(datagrams.sent)} out, ${short(datagrams.dropped)} bad`],
    ["Refused", `${count(incidents.refused)} commands, ${count(incidents.keysRejected)} calls with a bad key`],
    ["Connections ended for a fault", count(incidents.disconnected)],
    ["Messages removed", `${count(incidents.dropped)} dropped, ${count(incidents.deleted)} deleted`],
  ].flatMap(([term, value]) => [element("dt", "", term), element("dd", "", value)]));
}

const isInStep = ({ name, members }) => !members.some(it => it.name === name && OutOfStep.includes(it.state));

function show(now, before) {
  // A restart sets the counters back, which is no rate.
  const isSteady = before !== null && isInStep(before) && isInStep(now) && now.clockSeconds > before.clockSeconds
    && Object.keys(now.messages).every(key => now.messages[key] >= before.messages[key]);
  const rate = key => (now.messages[key] - before.messages[key]) / (now.clockSeconds - before.clockSeconds);
  const down = now.members.filter(it => it.state === "down").length;
  Object.assign(byId("main"), { hidden: false, className: "" });
  document.title = `${printable(now.name)} · HarakaMQ`;
  byId("name").textContent = printable(now.name);
  byId("address").textContent = `UDP ${now.address} · ${now.encrypted ? "encrypted" : "not encrypted"}`;
  byId("key-button").hidden = !now.encrypted;
  if (now.trouble) showHealth("Not confirming", "bad", now.trouble);
  else if (now.uplink?.problem) showHealth("Uplink waits", "warn", printable(now.uplink.problem));
  else showHealth(down ? `${down} down` : "Healthy", down ? "warn" : "good", null);
  showFlow(now, key => isSteady ? `${short(rate(key))}/s` : "–");
  showFacts(now);
  members.show(now.members);
  backlog.add([now.queues.ready, now.queues.unacked]);
  if (isSteady) rates.add(["published", "delivered", "acknowledged"].map(rate));
  else rates.addGap();
  byId("strays").hidden = now.unrouted.length === 0;
  byId("stray-list").replaceChildren(...now.unrouted.map(it => element("li", "", name(it.topic), element("span", "faint",
    `${it.exchange === "amq.topic" ? "" : `exchange '${printable(it.exchange)}', `}${count(it.count)}×, ${ago(it.agoSeconds)}`))));
}

function fail(error) {
  byId("main").className = "stale";
  if (error.isLocked) showHealth("Locked", "warn", "This broker asks for a key that was issued with --admin.");
  else showHealth("No answer", "bad", error.status || byId("main").hidden ? error.message : `${error.message} This is what it last said.`);
}

for (let polls = 0, before = null; ; await new Promise(resume => setTimeout(resume, PollMs))) {
  try {
    const now = document.hidden ? null : await load("api/overview");
    if (now !== null) show(now, before);
    before = now;
    if (now !== null && polls++ % PollsPerTableRefresh === 0) await Promise.all([queues.refresh(), clients.refresh()]);
  } catch (error) {
    before = null;
    fail(error);
  }
  if (before === null) [rates, backlog].forEach(chart => chart.addGap());
}
