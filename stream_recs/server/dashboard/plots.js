import { number } from "./elements.js";

export const SECONDS_SHOWN = 60;
const [LEFT, RIGHT, TOP, BOTTOM] = [38, 356, 20, 118];

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// Each series is a name and its values, one a second, with null where there is none.
export function linePlot(series) {
  const highest = Math.max(1, ...Object.values(series).flat());
  const unit = 10 ** Math.floor(Math.log10(highest));
  const top = unit * [1, 2, 4, 6, 8, 10].find((step) => step * unit >= highest);
  const y = (value) => BOTTOM - ((BOTTOM - TOP) * value) / top;
  const parts = [0, top / 2, top].flatMap((value) => [
    shape("line", { x1: LEFT, x2: RIGHT, y1: y(value), y2: y(value) }),
    shape("text", { x: LEFT - 5, y: y(value) + 3, "text-anchor": "end" }, value.toLocaleString("en", { notation: "compact" })),
  ]);
  Object.entries(series).forEach(([name, values], place) => {
    const x = (at) => RIGHT - ((RIGHT - LEFT) * (values.length - 1 - at)) / (SECONDS_SHOWN - 1);
    const steps = values.map((value, at) =>
      value === null ? "" : `${(values[at - 1] ?? null) === null ? "M" : "L"}${x(at)} ${y(value)}h0`,
    );
    const last = values.findLast((value) => value !== null);
    const label = `${name} ${last === undefined ? "-" : number(last, last < 10 ? 1 : 0)}`;
    parts.push(
      shape("path", { d: steps.join(""), class: `series-${place}` }),
      shape("text", { x: LEFT + 100 * place, y: 10, class: `series-${place}` }, label),
    );
  });
  parts.push(
    shape("text", { x: LEFT, y: 132 }, "a minute ago"),
    shape("text", { x: RIGHT, y: 132, "text-anchor": "end" }, "now"),
  );
  return shape("svg", { viewBox: "0 0 360 136", role: "img", "aria-label": Object.keys(series).join(", ") }, ...parts);
}

export function sharePlot(share) {
  const side = 20;
  const squares = Array.from({ length: side * side }, (_, at) =>
    shape("rect", {
      x: 10 * (at % side),
      y: 10 * Math.floor(at / side),
      width: 8,
      height: 8,
      rx: 1.5,
      class: at < Math.ceil(share * side * side) ? "filled" : "",
    }),
  );
  return shape("svg", { viewBox: "0 0 198 198", role: "img", "aria-label": "The share of pairs" }, ...squares);
}
