// A form for the options of a list. Those that it has no field for are kept as JSON.
import { Refused } from "../api.js";
import { action, field, picker, tags } from "../elements.js";

const { details, div, input, p, summary, textarea } = tags;
export const STRATEGIES = [
  ["auto", "Personal (auto)"],
  ["similar", "Like an item (similar)"],
  ["trending", "Trending"],
  ["popular", "Popular"],
  ["again", "Buy or play again"],
  ["slope-one", "Slope One"],
  ["item-item", "Item-item"],
  ["user-user", "User-user"],
];
const NUMBER = { type: "number", step: "any" };

// As the server lays a variant's options over its placement's.
export function laidOver(base, own) {
  const options = { ...base, ...own };
  if (base.where && own.where) options.where = `(${base.where}) and (${own.where})`;
  if (base.params && own.params) options.params = { ...base.params, ...own.params };
  return options;
}

export function optionsForm(options, unset = "The default") {
  const { strategy, n, variety, where, boost = [], pin = [], limit_per: limits = {}, ...others } = options;
  const controls = {
    strategy: single("Strategy", picker([["", unset], ...STRATEGIES], strategy)),
    n: single("How many items", input({ ...NUMBER, value: n ?? "", placeholder: unset })),
    variety: single("Variety, from 0 to 1", input({ ...NUMBER, value: variety ?? "", placeholder: unset })),
    where: single("Only items where", input({ value: where ?? "", placeholder: "Such as price < 50 and brand = 'acme'", spellcheck: false })),
    boost: rules("Add a boost", boost, { where: ["Boost items where", { spellcheck: false }], by: ["by a factor of", NUMBER] }),
    pin: rules("Add a pin", pin, { item: ["Pin the item with the id", {}], position: ["at place", NUMBER] }),
    limit_per: caps(limits),
  };
  const more = asJson(others);
  const all = [...Object.values(controls), more];

  // A variant's empty list of rules stays, since it sets aside those of its placement.
  const ifEmpty = (value) => (value instanceof Object && !Object.keys(value).length ? value : undefined);

  function read() {
    const given = Object.entries(controls).map(([name, control]) => [name, control.read() ?? ifEmpty(options[name])]);
    return { ...more.read(), ...Object.fromEntries(given.filter(([, value]) => value !== undefined)) };
  }

  // The server's messages start with the option's name, after that of the placement.
  function showError(message) {
    const [, name, cause] = message.match(/(?:^|: )(\w+)(?:\[\d+\][.\w]*)?: (.*)/s) ?? [];
    const control = Object.hasOwn(controls, name) ? controls[name] : more;
    const isAtFault = control === more ? more.isAbout(message) : control.read() !== undefined;
    if (isAtFault) control.complain(control === more ? message : cause);
    return isAtFault;
  }

  const { strategy: first, n: second, variety: third, ...rest } = controls;
  const element = div(div({ className: "fields" }, first, second, third), Object.values(rest), more);
  return Object.assign(element, { read, showError, clearErrors: () => all.forEach((control) => control.complain("")) });
}

// A control is an element that can `read` its value, which is undefined if it is empty, and `complain` of it.
function control(content, read) {
  const error = p({ className: "error", role: "alert" });
  return Object.assign(div(content, error), { read, complain: (text) => (error.textContent = text) });
}

const valueOf = ({ type, value }) => (value.trim() === "" ? undefined : type === "number" ? Number(value) : value);
const single = (text, box) => control(field(text, box), () => valueOf(box));

function rules(adding, given, fields) {
  const rows = div();
  function add(rule) {
    const boxes = Object.entries(fields).map(([name, [text, kind]]) => [name, text, input({ ...kind, value: rule[name] ?? "", required: true })]);
    const row = div({ className: "rule" }, boxes.map(([, text, box]) => field(text, box)), action("Remove", () => {
      row.remove();
      rows.dispatchEvent(new Event("input", { bubbles: true }));
    }));
    row.read = () => Object.fromEntries(boxes.map(([name, , box]) => [name, valueOf(box)]));
    return rows.appendChild(row);
  }
  given.forEach(add);
  return control([rows, action(adding, () => add({}).querySelector("input").focus(), "plain")], () => {
    const whole = [...rows.children].map((row) => row.read()).filter((rule) => !Object.values(rule).includes(undefined));
    return whole.length ? whole : undefined;
  });
}

function caps(limits) {
  const given = Object.entries(limits).map(([attribute, most]) => ({ attribute, most }));
  const made = rules("Add a limit", given, { attribute: ["For each value of the attribute", {}], most: ["list at most", NUMBER] });
  const { read } = made;
  made.read = () => read() && Object.fromEntries(read().map(({ attribute, most }) => [attribute, most]));
  return made;
}

function asJson(options) {
  const isGiven = Object.keys(options).length > 0;
  const box = textarea({ value: isGiven ? JSON.stringify(options, null, 1) : "", rows: 3, spellcheck: false });
  const made = control(details({ open: isGiven }, summary("Other options"), field('As JSON, such as {"max_age": "30d"}', box)), () => {
    try {
      const given = JSON.parse(box.value.trim() || "{}");
      if (given.constructor === Object) return given;
    } catch {}
    throw new Refused("Other options must be a JSON object.");
  });
  made.isAbout = (message) => {
    try {
      return Object.keys(made.read()).some((name) => message.includes(`${name}:`) || message.includes(`'${name}'`));
    } catch {
      return true;
    }
  };
  return made;
}
