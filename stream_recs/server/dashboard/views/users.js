// One user: what they did, and what they would be shown.
import { get } from "../api.js";
import { address, card, counted, field, go, grid, heading, itemLink, keepInAddress, list, note, number, pageOf, pager, panel, picker, recommended, row, tags } from "../elements.js";
import { STRATEGIES } from "./options.js";

const { button, form, input, p, span } = tags;
const PER_PAGE = 25;

export async function users(parameters) {
  const { user } = parameters;
  const id = input({ value: user ?? "", required: true, maxLength: 256 });
  const found = panel({ id: "user" });
  function onsubmit(event) {
    event.preventDefault();
    go(address("users", { user: id.value.trim() }));
  }
  if (user) await found.show(() => oneUser(parameters));
  return [
    heading("Users"),
    form({ className: "row", onsubmit }, field("A user's id", id), button({ className: "primary" }, "Show")),
    user ? found : note("Give the id that your site sends with a user's events, to see their history and their lists."),
  ];
}

async function oneUser(parameters) {
  const { user, strategy = "auto" } = parameters;
  const { items } = await get("user", { user });
  const lists = panel();
  const strategies = picker(STRATEGIES.filter(([name]) => name !== "similar"), strategy);
  strategies.onchange = () => {
    keepInAddress("users", { ...parameters, strategy: strategies.value });
    lists.show(() => listFor(user, strategies.value));
  };
  await lists.show(() => listFor(user, strategy));
  const unknown = "No events have this user's id, or they have been erased. Ids are matched exactly, letter case too. Until events come, they get the list that anyone would.";
  return grid(
    items.length ? card(`History: ${counted(items.length, "item")}`, ...historyOf(items, parameters)) : card("No such user", p(unknown)),
    card("Their list", field("Strategy", strategies), lists),
  );
}

function historyOf(items, parameters) {
  const page = Math.min(pageOf(parameters), Math.ceil(items.length / PER_PAGE) - 1);
  const shown = items.slice(page * PER_PAGE, (page + 1) * PER_PAGE);
  const last = page * PER_PAGE + shown.length;
  const rating = (entry) => span({ className: "quiet" }, entry.rating === null ? "no rating" : `${number(entry.rating, 1)} of 5`);
  return [
    list(shown.map((entry) => row(itemLink(entry), evidenceOf(entry), rating(entry)))),
    pager("users", parameters, page, last === items.length, `${number(page * PER_PAGE + 1)} to ${number(last)}, the latest first`),
  ];
}

function evidenceOf({ evidence: { last, word, ...measures } }) {
  const amounts = Object.entries(measures).map(([name, amount]) => `${name.replaceAll("_", " ")} ${amount}`);
  return [word, ...amounts, last.slice(0, 10)].filter(Boolean).join(", ");
}

async function listFor(user, strategy) {
  const { items } = await get("recommend", { user, strategy, explain: true });
  return list(items.map(recommended), "This strategy has nothing for them yet.");
}
