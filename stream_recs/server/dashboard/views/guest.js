// Trying it as a guest. The visit is kept in the address, and travels with each query.
import { get, post } from "../api.js";
import { action, afterTyping, card, field, heading, keepInAddress, list, nameOf, note, panel, picker, reasonsOf, row, tags } from "../elements.js";

const { div, input, span } = tags;
const CHOICES = [["click", "Viewed"], ["purchase", "Bought"], ...[5, 4, 3, 2, 1].map((stars) => [String(stars), `Rated ${stars} of 5`])];

export async function guest(parameters) {
  const visit = new Map(stepsOf(parameters.visit)); // by item, what was done with it
  const titles = new Map();
  const search = input({ type: "search", maxLength: 256 });
  const [found, listed] = [panel({ id: "found" }), panel({ id: "listed" })];
  const steps = div({ id: "visit" });

  // One control for each item, so a choice can be changed or taken back, and cannot be made twice.
  function chooser(entry) {
    titles.set(entry.item, nameOf(entry));
    const control = picker([["", visit.has(entry.item) ? "Remove" : "Choose…"], ...CHOICES], visit.get(entry.item), {
      name: entry.item,
      ariaLabel: `What you did with ${nameOf(entry)}`,
      onchange: () => choose(entry.item, control),
    });
    return control;
  }

  function choose(item, control) {
    if (control.value) visit.set(item, control.value);
    else visit.delete(item);
    const staysInPlace = found.contains(control);
    showVisit();
    if (!staysInPlace) ([...steps.querySelectorAll("select")].find(({ name }) => name === item) ?? search).focus({ preventScroll: true });
  }

  function showVisit() {
    if (steps.isConnected) keepInAddress("try", { visit: visit.size && JSON.stringify([...visit]) });
    for (const control of found.querySelectorAll("select")) {
      control.value = visit.get(control.name) ?? "";
      control.options[0].text = control.value ? "Remove" : "Choose…";
    }
    const rows = [...visit.keys()].map((item) => choosable({ item, title: titles.get(item) }));
    steps.replaceChildren(list(rows, "Nothing yet, so the list is what anyone would get."));
    return listed.show(() => recommendations());
  }

  const choosable = (entry, detail) => row(span({ className: "title", title: nameOf(entry) }, nameOf(entry)), detail, chooser(entry));

  async function recommendations() {
    const events = [...visit].map(([item, done]) => (done > 0 ? { item, type: "rate", value: Number(done) } : { item, type: done }));
    const { items } = await post("recommend", { strategy: "auto", n: 8, explain: true, events });
    return list(items.map((entry) => choosable(entry, reasonsOf(entry))), "There is nothing to recommend until the store has events.");
  }

  async function matches() {
    const { items } = await get("items", { search: search.value, n: 6 });
    return list(items.map((entry) => choosable(entry)), search.value ? "No title or id has all of these words." : "The store has no items yet.");
  }

  function restart() {
    visit.clear();
    showVisit();
  }

  if (visit.size) for (const entry of (await get("items", { item: [...visit.keys()] })).items) titles.set(entry.item, nameOf(entry));
  search.oninput = afterTyping(() => found.show(() => matches()));
  await Promise.all([found.show(() => matches()), showVisit()]);
  return [
    heading("Try it"),
    note("Say what you did with a few items, as a guest, and watch the list change. Nothing is stored."),
    div(
      { className: "trying" },
      card("Find an item", field("Search titles and ids", search), found),
      card("Your visit", steps, action("Start again", restart, "plain")),
      card("Recommended for you", listed),
    ),
  ];
}

function stepsOf(text) {
  try {
    return JSON.parse(text).filter(([, done]) => CHOICES.some(([value]) => value === done));
  } catch {
    return [];
  }
}
