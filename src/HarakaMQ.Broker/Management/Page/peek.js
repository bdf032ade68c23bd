// The dialog that shows a queue's first messages. It stands still until asked, so that they can be read.
import { load } from "./access.js";
import { byId, element, name, pill, printable, count, bytes, ago, standing } from "./show.js";

const Deaths = { rejected: "rejected", expired: "expired", maxlen: "over the length limit", delivery_limit: "over the delivery limit" };

function message(it) {
  const facts = [
    it.publisher !== null && `from ${it.publisher}`,
    it.ageSeconds !== null && ago(it.ageSeconds),
    bytes(it.bytes),
    it.deliveries > 1 && `given out ${it.deliveries} times`,
    it.heldBy !== null && `held by ${it.heldBy}`,
    it.diedIn !== null && `${Deaths[it.diedOf] ?? it.diedOf} in ${it.diedIn}`,
  ];
  const body = it.text ?? it.hex?.replace(/..(?!$)/g, "$& ");
  return element("div", "message",
    name(it.topic ?? "?"),
    it.heldBy !== null && pill("not acknowledged yet", "blue"),
    it.hex !== null && pill("binary", "faint"),
    element("span", "faint", " ", printable(facts.filter(Boolean).join(" · "))),
    !!body && element("pre", "", printable(body) + (it.cut ? " …" : "")),
    it.exception !== null && element("pre", "bad", printable(it.exception)));
}

function list(title, messages) {
  const extent = messages.total > messages.items.length ? `first ${messages.items.length} of ${count(messages.total)}` : "";
  return [
    element("h3", "", title, " ", element("span", "faint", extent)),
    ...messages.withheld && messages.total ? [element("p", "warn", messages.withheld)] : [],
    ...messages.total ? messages.items.map(message) : [element("p", "empty", "Nothing is waiting here.")]];
}

export async function peek(queue) {
  let content;
  try {
    const { queue: now, next, parked } = await load(`api/queues/${queue.id}`);
    content = [
      element("p", "", standing(now), ` ${count(now.ready)} ready, ${count(now.unacked)} unacknowledged, ${now.consumers} consuming`),
      ...list("Next", next),
      ...parked?.total ? list(`Parked in ${printable(parked.queue)}`, parked) : []];
  } catch (error) {
    content = [element("p", "bad", error.message)];
  }

  byId("peek-name").replaceChildren(name(queue.name));
  byId("peek-body").replaceChildren(...content);
  byId("peek-refresh").onclick = () => peek(queue);
  byId("peek-close").onclick = () => byId("peek").close();
  if (!byId("peek").open) byId("peek").showModal();
}
