import { number, tags } from "./elements.js";

const { div, figcaption, figure, i, span } = tags;
const HEIGHT = 150;
const DAY = 86400;

// A canvas cannot read the style sheet's variables itself.
function colour(name) {
  const probe = document.body.appendChild(span());
  probe.style.color = `var(--${name})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

// `show(times, ...series)` draws it. Times are in seconds, and a null leaves a gap.
export function linePlot(title, names, { unit = "", isDaily = false, span: seconds } = {}) {
  const axis = { stroke: colour("quiet"), grid: { stroke: colour("line"), width: 1 }, ticks: { show: false } };
  const short = (value) => value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 }) + unit;
  const strokes = [colour("accent"), colour("second")];
  const days = { incrs: [1, 2, 7, 14, 28, 91, 364, 3640].map((count) => count * DAY), values: "{MMM} {D}" };
  const spanOf = (first, last) => (seconds ? [last - seconds, last] : first === last ? [first - DAY, last + DAY] : [first, last]);
  const canvas = div({ role: "img", ariaLabel: title });
  const caption = figcaption(title);
  const plot = new uPlot({
    width: 300,
    height: HEIGHT,
    padding: [8, 24, 0, 0],
    tzDate: (time) => (isDaily ? uPlot.tzDate(new Date(1000 * time), "Etc/UTC") : new Date(1000 * time)),
    cursor: { drag: { x: false }, y: false },
    scales: {
      x: { range: ({ data: [times] }) => spanOf(times[0] ?? 0, times.at(-1) ?? 0) },
      y: { range: (_, low, high) => [Math.min(low, 0), 1.1 * high || 1] },
    },
    axes: [
      { ...axis, size: 28, space: 70, ...(isDaily ? days : { values: "{HH}:{mm}:{ss}" }) },
      { ...axis, size: 48, values: (_, ticks) => ticks.map(short) },
    ],
    series: [
      { label: isDaily ? "day" : "time", value: isDaily ? "{YYYY}-{MM}-{DD}" : "{HH}:{mm}:{ss}" },
      ...names.map((label, at) => ({
        label,
        stroke: strokes[at],
        width: 2,
        points: { fill: strokes[at], size: 5 },
        value: (_, value, series, index) => {
          const shown = index === null ? plot?.data[series]?.at(-1) : value;
          return shown == null ? "-" : short(shown);
        },
      })),
    ],
  }, [[]], canvas);
  new ResizeObserver(([{ contentRect: { width } }]) => {
    if (width) plot.setSize({ width, height: HEIGHT });
    else if (!canvas.isConnected) plot.destroy();
  }).observe(canvas);
  return Object.assign(figure(caption, canvas), { show: (...data) => plot.setData(data) });
}

export function bars(entries, digits) {
  const longest = Math.max(...entries.map(([, value]) => Math.abs(value)), 1e-9);
  const cells = entries.flatMap(([label, value]) => {
    const bar = i({ className: value < 0 ? "negative" : "" });
    bar.style.width = `${(100 * Math.abs(value)) / longest}%`;
    return [span(label), bar, span({ className: "quiet" }, number(value, digits))];
  });
  return div({ className: "bars" }, cells);
}

// An interval as a bar, around a line at zero. `reach` is the value at either end.
export function intervalBar([low, high], reach) {
  const bar = i({ className: high < 0 ? "negative" : low > 0 ? "" : "unsure" });
  bar.style.left = `${50 + (50 * low) / reach}%`;
  bar.style.width = `${(50 * (high - low)) / reach}%`;
  return div({ className: "interval", ariaHidden: "true" }, bar);
}
