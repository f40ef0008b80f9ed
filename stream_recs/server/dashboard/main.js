import { ask, showingTrouble } from "./api.js";
import { byId } from "./elements.js";
import { showItem, showUser } from "./explore.js";
import { restart, showGuest, showSearch } from "./guest.js";
import { showLive } from "./live.js";

const PAGES = {
  live: showLive,
  explore: () => ask("stats"),
  try: () => Promise.all([showSearch(), showGuest()]),
};
const current = () => (Object.hasOwn(PAGES, location.hash.slice(1)) ? location.hash.slice(1) : "live");

const showPage = showingTrouble(() => {
  for (const page of Object.keys(PAGES)) byId(`${page}-page`).hidden = page !== current();
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${current()}` ? "page" : null;
  return PAGES[current()]();
});

async function keepLive() {
  if (current() === "live" && !document.hidden && byId("unlock").hidden) await showingTrouble(showLive)();
  setTimeout(keepLive, 1000);
}

addEventListener("hashchange", showPage);
byId("unlock").onsubmit = (event) => {
  sessionStorage.setItem("key", byId("key").value.trim());
  showPage(event);
};
byId("user-form").onsubmit = showingTrouble(showUser);
byId("item-form").onsubmit = showingTrouble(showItem);
byId("search").oninput = showingTrouble(showSearch);
byId("restart").onclick = showingTrouble(restart);
await showPage();
setTimeout(keepLive, 1000);
