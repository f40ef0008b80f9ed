// Asks the server how it is, on every view, and keeps the last two minutes of its answers for the plots.
import { get } from "./api.js";

export const SECONDS_KEPT = 120;
const PATIENCE = 4; // seconds
export const pulse = { overview: null, points: [], listener: null };
let previous = null;

export async function takePulse(key) {
  try {
    const overview = await get("overview", {}, { key, seconds: PATIENCE });
    const now = { ...overview, time: Date.now() / 1000 };
    if (previous && now.time - previous.time > 2 * PATIENCE) noteGap(); // the tab was hidden
    if (previous) note(pointBetween(previous, now));
    previous = pulse.overview = now;
  } catch (error) {
    noteGap();
    throw error;
  } finally {
    pulse.listener?.();
  }
}

function noteGap() {
  previous = null;
  note({ time: Date.now() / 1000 });
}

function note(point) {
  pulse.points = [...pulse.points.filter(({ time }) => time > point.time - SECONDS_KEPT), point];
}

function pointBetween(before, now) {
  const rate = (name) => Math.max(now.stats[name] - before.stats[name], 0) / (now.time - before.time);
  const calls = now.latency.map(([limit, count], at) => [limit, count - (before.latency[at]?.[1] ?? 0)]);
  return {
    time: now.time,
    accepted: rate("events"),
    rejected: rate("rejected"),
    lag: now.stats.lag && Object.values(now.stats.lag).reduce((sum, records) => sum + records, 0),
    median: quantile(calls, 0.5),
    p99: quantile(calls, 0.99),
  };
}

// In milliseconds, from counts of the calls that took at most each limit.
function quantile(calls, share) {
  const wanted = share * (calls.at(-1)?.[1] ?? 0);
  if (wanted <= 0) return null;
  const at = calls.findIndex(([, count]) => count >= wanted);
  const [low, below] = calls[at - 1] ?? [0, 0];
  const [high, count] = calls[at];
  return 1000 * (low + (((high ?? low) - low) * (wanted - below)) / (count - below));
}
