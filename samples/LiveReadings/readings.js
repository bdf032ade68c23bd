const MaxRows = 1000;
const LoginNeeded = [0x86, 0x87];

// The port may come from the page's address, but not the host: a link must not send a password elsewhere.
const port = Number(new URLSearchParams(location.search).get("port") ?? 8080);
const broker = `${location.protocol === "https:" ? "wss" : "ws"}://${location.hostname || "localhost"}:${port}/mqtt`;
const [state, login, readings] = ["state", "login", "readings"].map(id => document.getElementById(id));
const rows = new Map();

function show(topic, body, { retain }) {
  if (!rows.has(topic)) {
    if (rows.size === MaxRows) return;
    rows.set(topic, readings.insertRow());
  }

  const texts = [topic, body.toString().slice(0, 200), retain ? "earlier" : new Date().toLocaleTimeString()];
  rows.get(topic).replaceChildren(...texts.map(textContent => Object.assign(document.createElement("td"), { textContent })));
}

function connect(username, password) {
  const client = mqtt.connect(broker, { protocolVersion: 5, username, password, resubscribe: false, reconnectOnConnackError: true });
  state.textContent = `Connecting to ${broker}`;
  client.on("connect", () => client.subscribe("sensors/#", { qos: 1 }, error => {
    state.textContent = error ? error.message : "Listening to sensors/#";
  }));
  client.on("offline", () => { state.textContent = `No answer from ${broker}. Trying again.`; });
  client.on("message", show);
  client.on("error", error => {
    if (!LoginNeeded.includes(error.code)) return;
    client.end(true);
    login.hidden = false;
    state.textContent = username ? "The user or the password is wrong." : "This broker needs a login.";
  });
}

login.addEventListener("submit", event => {
  event.preventDefault();
  login.hidden = true;
  connect(login.user.value, login.password.value);
});
connect();
