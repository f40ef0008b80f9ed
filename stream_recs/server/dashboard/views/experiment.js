// An experiment's result, in words.
import { counted, tags } from "../elements.js";
import { intervalBar } from "../plots.js";

const { div, li, p, small, strong, ul } = tags;
const amount = (value, signDisplay) => value.toLocaleString("en", { maximumSignificantDigits: 3, signDisplay });

export function experiment({ goal, started, ended, variants, verdict, winner }) {
  const span = ended ? `from ${started.slice(0, 10)} to ${ended.slice(0, 10)}` : `since ${started.slice(0, 10)}`;
  const reach = 1.1 * Math.max(...variants.flatMap(({ interval }) => interval ?? []).map(Math.abs), 1e-9);
  const rows = variants.map((one) =>
    li(
      div(strong(one.variant), `: ${amount(one.per_user)} ${goal === "revenue" ? "in revenue" : goal} per user, over ${counted(one.users, "user")}. `, comparison(one, variants[0])),
      one.interval && intervalBar(one.interval, reach),
    ),
  );
  return div(
    { className: winner ? "experiment won" : "experiment" },
    p(strong(verdict)),
    ul(rows),
    small(`The experiment ${span}, by all that its users did. Each range is a 95% interval, which holds however often you look.`),
  );
}

function comparison({ interval, difference }, first) {
  if (!interval) return "";
  const [low, high] = interval.map((value) => amount(value, "always"));
  return `That is ${amount(Math.abs(difference))} ${difference < 0 ? "less" : "more"} than ${first.variant}; the true difference lies between ${low} and ${high}.`;
}
