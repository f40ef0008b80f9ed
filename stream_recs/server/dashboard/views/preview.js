// The list that a placement would give as it is being edited, and why an item is not in it.
import { get, post } from "../api.js";
import { afterTyping, card, field, itemLink, list, note, panel, recommended, row, tags } from "../elements.js";

const { div, h3, input } = tags;
const MATCHES = 3;

// `arms` gives each variant's name and a way to read its options. `showInPlace` says whether it could show an error.
export function previewOf(parameters, arms, showInPlace) {
  const user = input({ value: parameters.user ?? "", placeholder: "Anyone" });
  const item = input({ value: parameters.item ?? "", placeholder: "For a product's page" });
  const about = input({ type: "search", placeholder: "A title or an id", maxLength: 256 });
  const lists = panel({ id: "preview" });
  const answers = panel({ id: "why", ariaLive: "polite" });
  const subject = () => ({ user: user.value.trim() || undefined, item: item.value.trim() || undefined });

  function request(read) {
    const options = read();
    return { ...("by" in options && { strategy: "similar" }), ...options, ...subject() };
  }

  async function forEachArm(show) {
    const parts = await Promise.all(arms().map(async ([name, read]) => [name && h3(name), await show(request(read))]));
    return parts.flat();
  }

  async function listed(query) {
    const needsItem = query.strategy === "similar" || /\bsource\./i.test(JSON.stringify([query.where, query.boost]));
    if (needsItem && !query.item) return note("Name the item that this list stands beside.");
    const { items } = await post("recommend", { ...query, explain: true });
    return list(items.map(recommended), "No item passes these rules.");
  }

  async function showLists() {
    try {
      const shown = await forEachArm(listed);
      showInPlace(null);
      return shown;
    } catch (error) {
      if (!showInPlace(error)) throw error;
      return note("Mend the marked field to see the list.");
    }
  }

  async function showAnswers() {
    const search = about.value.trim();
    if (!search) return [];
    const { items } = await get("items", { search, n: MATCHES });
    const exact = items.filter((one) => one.item === search);
    return forEachArm(async (query) => {
      const answer = async (one) => row(itemLink(one), (await post("why", { ...query, about: one.item })).text);
      return list(await Promise.all((exact.length ? exact : items).map(answer)), "No item has this title or id.");
    });
  }

  function refresh() {
    lists.show(() => showLists());
    answers.show(() => showAnswers());
  }

  const element = div(
    { oninput: afterTyping(refresh) },
    card("Preview", div({ className: "fields" }, field("For the user", user), field("Beside the item", item)), lists),
    card("Why not this item?", field("Item", about), answers),
  );
  return Object.assign(element, { refresh, subject });
}
