// Browsing and searching the items, and one item with those like it.
import { get } from "../api.js";
import { afterTyping, card, counted, field, grid, heading, itemLink, keepInAddress, link, list, nameOf, note, pageOf, pager, panel, picker, row, tags } from "../elements.js";

const { code, dd, div, dl, dt, img, input, label, li, p, small, span, ul } = tags;
const PER_PAGE = 24;
const PICTURE_FIELD = /image|picture|photo|thumb|img|poster|cover/i;
const MEASURES = [["auto", "Behaviour and content"], ["content", "Content alone"], ["also-bought", "Also bought"], ["also-viewed", "Also viewed"], ["adjusted-cosine", "Rated alike"]];
const showsPictures = () => localStorage.getItem("pictures") === "yes";

export async function catalogue(parameters) {
  if (parameters.item) return oneItem(parameters.item, parameters.by ?? "auto");
  const search = input({ type: "search", value: parameters.search ?? "", maxLength: 256 });
  const pictures = input({ type: "checkbox", checked: showsPictures() });
  const found = panel({ id: "items" });
  let page = pageOf(parameters);
  const show = () => found.show(() => tiles(search.value, page));
  search.oninput = afterTyping(() => {
    page = 0;
    if (search.isConnected) keepInAddress("catalogue", { search: search.value });
    show();
  });
  pictures.onchange = () => {
    localStorage.setItem("pictures", pictures.checked ? "yes" : "no");
    show();
  };
  await show();
  const choice = label({ className: "choice" }, pictures, "Show pictures, which loads them from their own hosts");
  return [heading("Catalogue"), div({ className: "row" }, field("Search titles and ids", search), choice), found];
}

async function tiles(search, page) {
  const { items } = await get("items", { search, offset: page * PER_PAGE, n: PER_PAGE + 1 });
  if (!items.length && search) return note("No title or id has all of these words.");
  if (!items.length) return note("No items yet. They come with events, and ", code("stream-recs items FILE"), " gives them titles.");
  const shown = items.slice(0, PER_PAGE);
  const entries = new Map((await get("items", { item: shown.map(({ item }) => item) })).items.map((one) => [one.item, one]));
  const tile = (found) => {
    const entry = entries.get(found.item);
    const facts = [counted(found.users, "user"), ...(entry?.categories ?? []).slice(0, 3)];
    return li({ className: "card" }, entry && picture(entry), itemLink(found), small(facts.join(" · ")), badge(entry));
  };
  const first = page * PER_PAGE + 1;
  return [
    ul({ className: "tiles" }, shown.map(tile)),
    pager("catalogue", { search }, page, items.length <= PER_PAGE, `Items ${first} to ${first + shown.length - 1}, those with the most users first`),
  ];
}

function picture({ data = {}, attributes = {} }) {
  const values = Object.entries({ ...attributes, ...data }).filter(([name]) => PICTURE_FIELD.test(name));
  const src = values.map(([, value]) => String(value).match(/^https?:\/\/\S+?(?=,\s|,http|\s|$)/)?.[0]).find(Boolean);
  return src && showsPictures() && img({ referrerPolicy: "no-referrer", loading: "lazy", alt: "", src });
}

function badge(entry) {
  const stock = Object.entries(entry?.attributes ?? {}).find(([name]) => name.toLowerCase() === "stock")?.[1];
  const text = !entry ? "Deleted" : entry.available === false ? "Unavailable" : parseFloat(stock) <= 0 && "Out of stock";
  return text && span({ className: "badge" }, text);
}

async function oneItem(item, by) {
  const [entry] = (await get("items", { item })).items;
  if (!entry) {
    const search = link("Search the catalogue", "catalogue", { search: item.slice(0, 256) });
    return [heading(item), card("", p("No item has this id, or it has been deleted. Ids are matched exactly. ", search, "."))];
  }
  const { description, categories, family, published, expires, attributes, data } = entry;
  const facts = [["id", item], ...Object.entries({ categories, family, published, expires }), ...Object.entries({ ...attributes, ...data })];
  const asText = (value) => (Array.isArray(value) ? value.join(", ") : typeof value === "object" ? JSON.stringify(value) : String(value));
  const described = facts.filter(([, value]) => value != null).map(([name, value]) => div(dt(name), dd(asText(value))));
  const alike = panel({ id: "similar" });
  const measure = picker(MEASURES, by);
  measure.onchange = () => {
    keepInAddress("catalogue", { item, by: measure.value });
    alike.show(() => similar(item, measure.value));
  };
  alike.show(() => similar(item, by));
  return [
    heading(nameOf(entry)),
    grid(
      card(
        "What is known of it",
        picture(entry),
        badge(entry),
        description && p(description.length > 1000 ? `${description.slice(0, 1000)}…` : description),
        dl({ className: "facts" }, described),
        !entry.title && note("It has no title. ", code("stream-recs items FILE"), " loads a catalogue."),
      ),
      card("Items like it", field("By", measure), alike),
    ),
  ];
}

async function similar(item, by) {
  const { items } = await get("similar", { item, by });
  const rows = items.map((entry) => row(itemLink(entry), entry.support && `${counted(entry.support, "user")} with both`));
  return list(rows, "None by this measure. That takes users who have both, or a catalogue that describes them.");
}
