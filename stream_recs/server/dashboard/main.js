// Shows the view that the address names, and says when the server is locked or away.
import { Locked, saveKey } from "./api.js";
import { note, panel } from "./elements.js";
import { pulse, takePulse } from "./pulse.js";
import { catalogue } from "./views/catalogue.js";
import { guest } from "./views/guest.js";
import { live } from "./views/live.js";
import { placements } from "./views/placements.js";
import { results } from "./views/results.js";
import { users } from "./views/users.js";

const VIEWS = { results, placements, catalogue, users, try: guest, live };
const [away, unlock, key, refusal, namespace] = ["away", "unlock", "key", "refusal", "namespace"].map((id) =>
  document.getElementById(id),
);
const view = panel({ id: "view" });
document.getElementById("view").replaceWith(view);
let lastAnswer = new Date();
let isShown = false;

async function showView() {
  const [, given, query] = location.hash.match(/^#?([^?]*)\??(.*)/);
  const name = Object.hasOwn(VIEWS, given) ? given : "results";
  for (const link of document.querySelectorAll("header a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  pulse.listener = null;
  isShown = true;
  view.replaceChildren(note("Loading…"));
  await view.show(() => VIEWS[name](Object.fromEntries(new URLSearchParams(query))));
  document.title = `${view.querySelector("h1")?.textContent ?? "Dashboard"} · stream-recs`;
}

async function check(newKey) {
  try {
    await takePulse(newKey);
    if (newKey) saveKey(newKey);
    const hasFailed = !away.hidden && view.querySelector(":scope > .error");
    lastAnswer = new Date();
    namespace.textContent = pulse.overview.namespace;
    away.hidden = unlock.hidden = true;
    view.hidden = false;
    if (!isShown || hasFailed) showView();
  } catch (error) {
    away.hidden = error instanceof Locked;
    if (error instanceof Locked) askForKey(error.message);
    else sayAway(error.message);
  }
  document.body.classList.toggle("stale", !away.hidden);
}

function askForKey(cause) {
  unlock.hidden = isShown = false;
  view.hidden = true;
  refusal.textContent = cause;
  key.select();
}

function sayAway(cause) {
  const text = `The server has been away since ${lastAnswer.toLocaleTimeString()}. ${cause}`;
  if (away.textContent !== text) away.textContent = text;
}

async function keepChecking() {
  if (!document.hidden && unlock.hidden) await check();
  setTimeout(keepChecking, 1000);
}

addEventListener("hashchange", async () => {
  if (!isShown) return;
  await showView();
  view.querySelector("h1")?.focus({ preventScroll: true });
});
unlock.onsubmit = (event) => {
  event.preventDefault();
  check(key.value.trim());
};
keepChecking();
