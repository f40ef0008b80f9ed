// The try-it page. The visit lives here and travels with each query.
import { ask, showingTrouble } from "./api.js";
import { byId, element, list, nameOf, number, recommendation, row } from "./elements.js";

let visit = [];
let listed = new Set();

export async function showSearch() {
  const search = byId("search").value;
  const { items } = await ask("items", { search, n: 10 });
  if (search !== byId("search").value) return;
  const rows = items.map((entry) => row(clickable(entry), `users: ${number(entry.users)}`, stars(entry)));
  byId("found").replaceChildren(list(rows, "No item matches."));
}

export async function showGuest() {
  const asked = visit;
  const events = asked.map(({ entry, type, value }) => ({ item: entry.item, type, value }));
  const { items } = await ask("recommend", {}, { strategy: "auto", n: 10, explain: true, events });
  if (asked !== visit) return;
  const rows = items.map((entry) =>
    Object.assign(recommendation(entry, clickable(entry)), { className: listed.has(entry.item) ? "" : "new" }),
  );
  listed = new Set(items.map((entry) => entry.item));
  byId("guest-list").replaceChildren(list(rows, "Nothing to recommend."));
  const steps = asked.map(({ entry, value }) => row(nameOf(entry), "", value ? "★".repeat(value) : "clicked"));
  byId("visit").replaceChildren(list(steps, "Empty, so the list is what anyone would get."));
}

export function restart() {
  visit = [];
  return showGuest();
}

function adding(entry, type, value) {
  return showingTrouble(() => {
    visit = [...visit.filter((step) => step.entry.item !== entry.item), { entry, type, value }];
    return showGuest();
  });
}

const clickable = (entry) => element("button", { onclick: adding(entry, "click") }, nameOf(entry));

function stars(entry) {
  const star = (value) => element("button", { onclick: adding(entry, "rate", value), ariaLabel: `Rate ${value}` }, "★");
  return element("span", { className: "stars" }, ...[1, 2, 3, 4, 5].map(star));
}
