// What each placement's lists have earned.
import { get } from "../api.js";
import { address, card, field, figures, go, heading, link, note, number, pageOf, pager, percent, picker, tags } from "../elements.js";
import { linePlot } from "../plots.js";
import { pulse } from "../pulse.js";
import { experiment } from "./experiment.js";

const { code, dd, details, div, dl, dt, li, ol, p, summary } = tags;
const PER_PAGE = 10;
const DAY = 86400;
const SPANS = [["", "All time"], ["7", "The last 7 days"], ["30", "The last 30 days"], ["90", "The last 90 days"]];
const MEASURES = ["Impressions", "Clicks", "Click rate", "Purchases", "Revenue"];

export async function results(parameters) {
  const { days } = parameters;
  const page = pageOf(parameters);
  const since = days > 0 ? new Date(Date.now() - 1000 * DAY * (days - 1)).toISOString() : null;
  const names = [...(await get("placements")).placements.map(({ name }) => name), null];
  const shown = names.slice(page * PER_PAGE, (page + 1) * PER_PAGE);
  const reports = await Promise.all(shown.map((placement) => get("report", { placement, since })));
  const cards = reports.filter((report) => report.placement || report.days.length).map(earnings);
  const spans = picker(SPANS, days, { onchange: () => go(address("results", { days: spans.value })) });
  const pages = Math.ceil(names.length / PER_PAGE);
  return [
    heading("Results", field("Show", spans)),
    ...(cards.length ? cards : [firstSteps()]),
    pages > 1 && pager("results", { days }, page, page + 1 >= pages, `Page ${page + 1} of ${pages}`),
  ];
}

function firstSteps() {
  const { events } = pulse.overview.stats;
  return card(
    events ? "Nothing has been measured in this time" : "No events yet",
    ol(
      !events && li("Run ", code("stream-recs replay FILE"), " on an export of orders or plays, or post events to ", code("/v1/events"), "."),
      li(link("Make a placement", "placements", { new: 1 }), " for each spot on your site that shows a list."),
      li("Send each list's id back with its impressions and clicks. ", code("/client.js"), " does that for a page."),
    ),
  );
}

function earnings(report) {
  const { placement, variants, days, currency } = report;
  const rowsOf = (rows, name) => rows.map((row) => [row[name] ?? "Lists with no user", ...measuresOf(row, currency)]);
  const totals = measuresOf(report.total, currency).map((value, at) => div(dt(MEASURES[at]), dd(value)));
  return card(
    placement ? link(placement, "placements", { name: placement }) : "Lists with no placement",
    report.experiment && experiment(report.experiment),
    days.length ? [dl({ className: "totals" }, totals), plotsOf(days, currency)] : note("No impressions or clicks in this time. They count once events carry a list's id."),
    days.length > 0 && variants.length > 1 && figures("By variant", ["Variant, in this experiment", ...MEASURES], rowsOf(variants, "variant")),
    days.length > 0 && details(summary("By day"), figures("By day", ["Day, in UTC", ...MEASURES], rowsOf(days.toReversed(), "day"))),
    report.past_experiments.length > 0 && details(summary("Past experiments"), report.past_experiments.map(experiment)),
  );
}

function measuresOf({ impressions, clicks, purchases, revenue, other_currencies: others }, currency) {
  const sums = [...(revenue === null ? [] : [[currency ?? "", revenue]]), ...Object.entries(others)];
  const money = sums.map(([code, amount]) => `${number(amount, 2)} ${code}`.trim()).join(" + ");
  return [number(impressions), number(clicks), impressions ? percent(clicks / impressions) : "-", number(purchases), money || "-"];
}

function plotsOf(days, currency) {
  const byTime = new Map(days.map((day) => [Date.parse(day.day) / 1000, day]));
  const [first, ...later] = byTime.keys();
  const times = Array.from({ length: ((later.at(-1) ?? first) - first) / DAY + 1 }, (_, at) => first + at * DAY);
  const plot = (title, name, valueOf, unit) => {
    const made = linePlot(title, [name], { unit, isDaily: true });
    made.show(times, times.map((time) => valueOf(byTime.get(time) ?? { impressions: 0, revenue: 0 })));
    return made;
  };
  return div(
    { className: "plots" },
    plot("Impressions a day", "impressions", (day) => day.impressions),
    plot("Click rate", "click rate", (day) => (day.impressions ? (100 * day.clicks) / day.impressions : null), "%"),
    days[0].revenue === null
      ? p("There are several currencies. To plot revenue, name one in the setting ", code("currency"), ".")
      : plot(`Revenue a day${currency ? `, in ${currency}` : ""}`, "revenue", (day) => day.revenue),
  );
}
