import { ask } from "./api.js";
import { bars, byId, element, nameOf, note, number } from "./elements.js";
import { SECONDS_SHOWN, linePlot, sharePlot } from "./plots.js";

const history = { accepted: [], rejected: [], lag: [], median: [], p99: [] };
let previous = null;

export async function showLive() {
  const [now, trending] = await Promise.all([ask("overview"), ask("recommend", { strategy: "trending", n: 10 })]);
  const { stats } = now;
  record({ ...now, time: performance.now() / 1000 });
  byId("namespace").textContent = now.namespace;
  byId("empty").hidden = stats.events > 0;
  const figures = {
    Events: number(stats.events),
    Users: number(stats.users),
    Items: number(stats.items),
    "Live hit rate at 10": stats.lessons >= 100 ? `${number((100 * now.hits) / stats.lessons)}%` : "-",
    "Redis memory": `${number(now.redis_bytes / 2 ** 20)} MiB`,
  };
  byId("figures").replaceChildren(
    ...Object.entries(figures).map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value))),
  );
  byId("rate-plot").replaceChildren(linePlot({ accepted: history.accepted, rejected: history.rejected }));
  byId("latency-plot").replaceChildren(linePlot({ median: history.median, "99th percentile": history.p99 }));
  byId("lag-plot").replaceChildren(
    stats.lag_error ? note(stats.lag_error) : linePlot({ [stats.lag ? "Kafka" : "without Kafka:"]: history.lag }),
  );
  const hot = trending.items.map((entry) => [nameOf(entry), entry.score]);
  byId("trending").replaceChildren(hot.length ? bars(hot, 1, "roomy") : note("Nothing yet."));
  byId("weights").replaceChildren(
    bars(Object.entries(now.weights).map(([name, weight]) => [name.replaceAll("_", " "), weight]), 2),
    element("small", {}, `Each signal's weight for a typical user, after ${number(stats.lessons)} training examples.`),
  );
  const pairs = (stats.items * Math.max(stats.items - 1, 0)) / 2;
  const share = (100 * now.pair_density).toLocaleString("en", { maximumSignificantDigits: 2 });
  byId("pairs").replaceChildren(
    sharePlot(now.pair_density),
    element("small", {}, `About ${share}% of the ${number(pairs)} pairs of items have a user in common.`),
  );
}

function record(now) {
  if (previous) {
    const rate = (name) => Math.max(now.stats[name] - previous.stats[name], 0) / (now.time - previous.time);
    const calls = now.latency.map(([limit, count], at) => [limit, count - (previous.latency[at]?.[1] ?? 0)]);
    const lag = Object.values(now.stats.lag ?? {}).reduce((sum, records) => sum + records, 0);
    const point = { accepted: rate("events"), rejected: rate("rejected"), lag, median: quantile(calls, 0.5), p99: quantile(calls, 0.99) };
    for (const [name, value] of Object.entries(point)) history[name] = [...history[name], value].slice(-SECONDS_SHOWN);
  }
  previous = now;
}

// In milliseconds, from counts of the calls that took at most each limit.
function quantile(calls, share) {
  const wanted = share * (calls.at(-1)?.[1] ?? 0);
  if (wanted <= 0) return null;
  const at = calls.findIndex(([, count]) => count >= wanted);
  const [[low, below], [high, count]] = [calls[at - 1] ?? [0, 0], calls[at]];
  return 1000 * (low + (((high ?? low) - low) * (wanted - below)) / (count - below));
}
