// The page is built from elements and text nodes, never from markup, so that titles and ids stay text.
export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const number = (value, digits = 0) =>
  value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
export const nameOf = (entry) => entry.title ?? entry.item;
export const note = (text) => element("p", { className: "quiet" }, text);
export const card = (title, content) => element("div", { className: "card" }, element("h2", {}, title), content);
export const list = (rows, ifEmpty) => (rows.length ? element("ol", {}, ...rows) : note(ifEmpty));

export function row(name, detail, figure) {
  const text = element("div", {}, name, element("small", {}, detail));
  return element("li", {}, text, typeof figure === "string" ? element("output", {}, figure) : figure);
}

export function recommendation(entry, name = nameOf(entry)) {
  const reasons = entry.explanation.slice(0, 2).map((reason) => reason.text);
  return row(name, reasons.join("; "), number(entry.score, 2));
}

export function bars(entries, digits, className = "") {
  const longest = Math.max(...entries.map(([, value]) => Math.abs(value)), 1e-9);
  const cells = entries.flatMap(([label, value]) => {
    const bar = element("i", { className: value < 0 ? "negative" : "" });
    bar.style.width = `${(100 * Math.abs(value)) / longest}%`;
    return [element("span", {}, label), bar, element("output", {}, number(value, digits))];
  });
  return element("div", { className: `bars ${className}` }, ...cells);
}
