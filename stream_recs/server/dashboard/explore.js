import { ask, showingTrouble } from "./api.js";
import { byId, card, element, list, nameOf, number, recommendation, row } from "./elements.js";

const STRATEGIES = ["auto", "slope-one", "item-item", "user-user", "again"];
const MEASURES = ["auto", "adjusted-cosine", "also-viewed", "also-bought"];
const RATINGS_SHOWN = 200;

export async function showUser() {
  const user = byId("user").value;
  const [profile, ...lists] = await Promise.all([
    ask("user", { user }),
    ...STRATEGIES.map((strategy) => ask("recommend", { user, strategy, n: 6, explain: true })),
  ]);
  const rated = profile.items
    .slice(0, RATINGS_SHOWN)
    .map((entry) => row(link(entry), evidence(entry), entry.rating === null ? "-" : number(entry.rating, 2)));
  const ratings = list(rated, "No events from this user.");
  ratings.style.maxHeight = "24rem";
  byId("user-view").replaceChildren(
    card(`Ratings (${number(profile.items.length)})`, ratings),
    ...lists.map(({ strategy, items }) =>
      card(strategy, list(items.map((entry) => recommendation(entry, link(entry))), "Nothing to recommend.")),
    ),
  );
}

export async function showItem() {
  const item = byId("item").value;
  const lists = await Promise.all(MEASURES.map((by) => ask("similar", { item, by, n: 6 })));
  const similar = (entry) => row(link(entry), `users with both: ${number(entry.support)}`, number(entry.score, 2));
  byId("item-view").replaceChildren(...lists.map(({ items }, at) => card(MEASURES[at], list(items.map(similar), "None."))));
}

function link(entry) {
  const onclick = showingTrouble(async () => {
    byId("item").value = entry.item;
    await showItem();
    byId("item-view").scrollIntoView({ behavior: "smooth", block: "nearest" });
  });
  return element("button", { onclick }, nameOf(entry));
}

function evidence({ evidence: { last, word, ...measures } }) {
  const amounts = Object.entries(measures).map(([name, amount]) => `${name.replaceAll("_", " ")} ${amount}`);
  return [...(word ? [word] : []), ...amounts, last.slice(0, 10)].join(", ");
}
