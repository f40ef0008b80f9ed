// Views are built from elements and text nodes, never from markup, so that titles, ids and conditions stay text.
import { Away } from "./api.js";

// `tags.p({ className: "quiet" }, "text")`. The properties may be left out, and so are children that are false or null.
export const tags = new Proxy({}, {
  get: (_, tag) => (...parts) => {
    const properties = parts[0]?.constructor === Object ? parts.shift() : {};
    const element = document.createElement(tag);
    element.append(...parts.flat().filter((child) => child || child === 0));
    return Object.assign(element, properties);
  },
});
const { a, button, div, h1, h2, label, li, nav, ol, option, p, section, select, small, span, table, tbody, td, th, thead, tr } = tags;

export const number = (value, digits = 0) =>
  value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
export const percent = (share) => `${number(100 * share, 1)}%`;
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const nameOf = (entry) => entry.title ?? entry.item;

export function address(view, parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  return query.size ? `#${view}?${query}` : `#${view}`;
}

// Changes the address without a step in the history, and without drawing the view anew.
export const keepInAddress = (view, parameters) => history.replaceState(null, "", address(view, parameters));

export function go(hash) {
  if (hash === location.hash) dispatchEvent(new Event("hashchange"));
  else location.hash = hash;
}

export const link = (text, view, parameters) => a({ href: address(view, parameters) }, text);
export const itemLink = (entry) =>
  a({ href: address("catalogue", { item: entry.item }), className: "title" }, nameOf(entry));
export const note = (...text) => p({ className: "quiet" }, ...text);
export const heading = (text, ...tools) => div({ className: "heading" }, h1({ tabIndex: -1 }, text), ...tools);
export const card = (title, ...content) => section({ className: "card" }, title && h2(title), ...content);
export const grid = (...cards) => div({ className: "grid" }, ...cards);
export const field = (text, control) => label({ className: "field" }, span(text), control);
export const action = (text, onclick, className = "") => button({ type: "button", onclick, className }, text);
export const list = (rows, ifEmpty) => (rows.length ? ol({ className: "rows" }, rows) : note(ifEmpty));
export const row = (name, detail, beside) => li(div(name, detail && small(detail)), beside);
export const reasonsOf = (entry) => entry.explanation.slice(0, 2).map((reason) => reason.text).join("; ");
export const recommended = (entry) => row(itemLink(entry), reasonsOf(entry));

// `choices` are pairs of a value and its text.
export function picker(choices, chosen, properties = {}) {
  const options = choices.map(([value, text]) => option({ value }, text));
  return select({ ...properties, value: chosen ?? "" }, options);
}

export function figures(title, header, rows) {
  const body = rows.map(([name, ...cells]) => tr(th({ scope: "row" }, name), cells.map((cell) => td(cell))));
  const head = tr(header.map((text) => th({ scope: "col" }, text)));
  return div({ className: "scrolls", tabIndex: 0, role: "group", ariaLabel: title }, table(thead(head), tbody(body)));
}

// Pages count from 0.
export function pager(view, parameters, page, isLast, text) {
  const step = (name, to) => link(name, view, { ...parameters, page: to });
  return nav({ className: "pager", ariaLabel: "Pages" }, page > 0 && step("Previous", page - 1), span(text), !isLast && step("Next", page + 1));
}

export const pageOf = (parameters) => Math.max(parseInt(parameters.page) || 0, 0);
export const troubleOf = (error) => (error instanceof Away ? `The server is away. ${error.message}` : error.message);

// A place whose `show(work)` fills it with what the latest work gives, or with its error. Nothing older stays.
export function panel(properties = {}) {
  const element = div(properties);
  let latest = null;
  element.show = async (work) => {
    latest = work;
    element.ariaBusy = "true";
    const content = await work().catch((error) => p({ className: "error", role: "alert" }, troubleOf(error)));
    if (latest !== work) return;
    element.replaceChildren(...[content].flat().filter(Boolean));
    element.ariaBusy = "false";
  };
  return element;
}

// Runs the work once typing has paused.
export function afterTyping(work) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(work, 250);
  };
}
