// The last two minutes, and the state of the model.
import { get } from "../api.js";
import { card, grid, heading, itemLink, note, number, panel, percent, tags } from "../elements.js";
import { bars, linePlot } from "../plots.js";
import { SECONDS_KEPT, pulse } from "../pulse.js";

const { code, dd, div, dl, dt, p, small } = tags;
const FEWEST_EXAMPLES = 100;

export async function live() {
  const how = { span: SECONDS_KEPT };
  const rates = linePlot("Events a second", ["accepted", "rejected"], how);
  const times = linePlot("Time for your users' lists, in ms", ["median", "99th percentile"], how);
  const lag = linePlot("Records waiting in Kafka", ["waiting"], how);
  const empty = card("", p("No events yet. Run ", code("stream-recs replay FILE"), ", or post some to ", code("/v1/events"), "."));
  const totals = dl({ className: "totals card" });
  const lagNote = note();
  const kafka = card("", lag, lagNote);
  const trending = panel({ id: "trending" });
  const weights = div();

  function show() {
    const { overview, points } = pulse;
    const { stats } = overview;
    const series = (...names) => ["time", ...names].map((name) => points.map((point) => point[name] ?? null));
    rates.show(...series("accepted", "rejected"));
    times.show(...series("median", "p99"));
    lag.show(...series("lag"));
    kafka.hidden = !stats.lag && !stats.lag_error;
    lagNote.textContent = stats.lag_error ?? "";
    empty.hidden = stats.events > 0;
    totals.replaceChildren(...Object.entries(totalsOf(overview)).map(([name, value]) => div(dt(name), dd(value))));
    weights.replaceChildren(
      bars(Object.entries(overview.weights).map(([name, weight]) => [small(overview.meanings[name] || name), weight]), 2),
      small(`Each signal's weight for a typical user, after ${number(stats.lessons)} training examples.`),
    );
    const isAnswering = points.at(-1)?.accepted !== undefined || !trending.children.length;
    if (isAnswering && trending.ariaBusy !== "true" && !trending.contains(document.activeElement)) trending.show(() => hottest());
  }

  show();
  pulse.listener = show;
  return [
    heading("Live"),
    empty,
    totals,
    grid(card("", rates), card("", times), kafka),
    grid(card("Trending", trending), card("What the personal lists have learned", weights)),
  ];
}

const totalsOf = ({ stats, hits, pair_density: density, redis_bytes: bytes }) => ({
  Events: number(stats.events),
  Users: number(stats.users),
  Items: number(stats.items),
  "Next item was in the top ten": stats.lessons >= FEWEST_EXAMPLES ? percent(hits / stats.lessons) : "-",
  "Pairs of items that share a user": percent(density),
  "Redis memory": `${number(bytes / 2 ** 20)} MiB`,
});

async function hottest() {
  const { items } = await get("recommend", { strategy: "trending", n: 10 });
  return items.length ? bars(items.map((entry) => [itemLink(entry), entry.score]), 1) : note("Nothing yet.");
}
