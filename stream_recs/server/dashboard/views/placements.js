// The saved placements, and the editor of one.
import { Refused, get, put, remove } from "../api.js";
import { action, address, afterTyping, card, field, go, heading, link, list, note, picker, row, tags, troubleOf } from "../elements.js";
import { experiment } from "./experiment.js";
import { laidOver, optionsForm } from "./options.js";
import { previewOf } from "./preview.js";

const { a, button, code, div, fieldset, form, input, legend, p } = tags;
const GOALS = [["clicks", "Clicks"], ["purchases", "Purchases"], ["revenue", "Revenue"]];

export async function placements(parameters) {
  const { placements: saved, warnings = [] } = await get("placements");
  const warned = warnings.map((text) => p({ className: "error" }, text));
  if (parameters.new) return editor({ name: "" }, saved, null, parameters);
  if (parameters.name) {
    const placement = saved.find(({ name }) => name === parameters.name);
    if (!placement) return [heading(parameters.name), card("", p("There is no placement of this name. ", link("See those that there are", "placements"), "."))];
    return editor(placement, saved, await get("report", { placement: placement.name }), parameters);
  }
  const rows = saved.map(({ name, options = {}, variants }) => {
    const settings = Object.entries(options).map(([option, value]) => `${option} ${JSON.stringify(value)}`);
    return row(link(name, "placements", { name }), settings.join(", ") || "The default options", variants && "Experiment running");
  });
  return [
    heading("Placements", a({ href: address("placements", { new: 1 }), className: "button primary" }, "New placement")),
    ...warned,
    card("", list(rows, "None yet. A placement is a spot on your site, such as the home page, with the rules for its list.")),
  ];
}

function editor(placement, saved, report, parameters) {
  const isNew = !report;
  const name = input({ value: placement.name, required: true, maxLength: 100 });
  const base = optionsForm(placement.options ?? {});
  const variants = div(Object.entries(placement.variants ?? {}).map(([own, variant]) => variantForm(own, variant)));
  const goal = picker(GOALS, placement.goal ?? "clicks");
  const status = p({ role: "status" }, parameters.saved && "Saved. Every server uses it from the next list on.");
  const start = action("Start an experiment", () => addVariants("current", "new"));
  const setup = div(field("Judge by", goal), variants, action("Add a variant", () => addVariants("")));
  const preview = previewOf(parameters, arms, showInPlace);
  const previewSoon = afterTyping(preview.refresh);

  function addVariants(...names) {
    variants.append(...names.map((own) => variantForm(own, {})));
    changed();
  }

  function changed() {
    start.hidden = variants.children.length > 0;
    setup.hidden = !start.hidden;
    previewSoon();
  }

  // For each variant, or else for the placement itself: its name, and a way to read its options.
  function arms() {
    const forms = [...variants.children];
    if (!forms.length) return [["", () => base.read()]];
    return forms.map((one) => [one.nameInput.value, () => laidOver(base.read(), one.options.read())]);
  }

  // Shows an error under the field that it names, in a variant if that sets it. Says whether there was such a field.
  function showInPlace(error) {
    const forms = [...[...variants.children].map((one) => one.options), base];
    for (const one of forms) one.clearErrors();
    return error instanceof Refused && forms.filter((one) => one.showError(error.message)).length > 0;
  }

  function edited() {
    const entries = [...variants.children].map((one) => [one.nameInput.value.trim(), one.read()]);
    if (new Set(entries.map(([own]) => own)).size < entries.length) throw new Refused("Two variants have the same name.");
    return { name: name.value.trim(), options: base.read(), ...(entries.length && { variants: Object.fromEntries(entries), goal: goal.value }) };
  }

  async function change(work) {
    showInPlace(null);
    try {
      await work();
    } catch (error) {
      status.className = "error";
      status.textContent = showInPlace(error) ? "Not saved: see the marked field." : `Not saved. ${troubleOf(error)}`;
    }
  }

  async function save(next) {
    if (isNew && saved.some((one) => one.name === next.name)) throw new Refused("There is a placement of this name already.");
    await put("placements", next);
    go(address("placements", { ...preview.subject(), name: next.name, saved: 1 }));
  }

  const keep = (variant) => () => save({ name: placement.name, options: laidOver(placement.options ?? {}, placement.variants[variant].options) });
  const running = report?.experiment && [
    experiment(report.experiment),
    div({ className: "row" }, Object.keys(placement.variants).map((own) =>
      action(`End it and keep ${own}`, () => confirm(`End the experiment, and show ${own} to everyone?`) && change(keep(own))),
    )),
    note("Saving a change to the variants ends this experiment and starts another."),
  ];
  async function deleteIt() {
    await remove("placements", { name: placement.name });
    go(address("placements"));
  }

  function onsubmit(event) {
    event.preventDefault();
    change(() => save(edited()));
  }

  function oninput() {
    status.className = "quiet";
    status.textContent = "Not saved yet.";
    changed();
  }

  changed();
  const warning = `Delete ${placement.name} and its past experiments? Pages that ask for it will get an error.`;
  return [
    heading(isNew ? "New placement" : placement.name),
    div(
      { className: "columns" },
      form(
        { onsubmit, oninput },
        card("Its list", isNew ? field("Name", name) : note("Pages ask for it with ", code(`placement=${placement.name}`), "."), base),
        card("Experiment", running || note("Split users between variants of this list, and see which does better."), start, setup),
        div(
          { className: "row saving" },
          button({ className: "primary" }, "Save"),
          !isNew && action("Delete", () => confirm(warning) && change(deleteIt)),
          status,
        ),
      ),
      preview,
    ),
  ];
}

function variantForm(name, { share = 1, options = {} }) {
  const nameInput = input({ value: name, required: true, maxLength: 100 });
  const shareInput = input({ type: "number", value: share, min: 0, step: "any", required: true });
  const own = optionsForm(options, "As above");
  const element = fieldset(
    legend("Variant"),
    div({ className: "fields" }, field("Variant's name", nameInput), field("Share of users, as a weight", shareInput)),
    own,
    action("Remove this variant", () => {
      const { form: whole } = element;
      element.remove();
      whole.dispatchEvent(new Event("input"));
    }),
  );
  return Object.assign(element, { nameInput, options: own, read: () => ({ share: Number(shareInput.value), options: own.read() }) });
}
