// The form of the selected card, drawn from the schema.

import { button, element, show, suggestions } from "./dom.js";
import { notesAt, problemLine } from "./lines.js";
import { blank, fieldAt, formOf, formsFor } from "./shapes.js";
import { currentPart, start, valueAt } from "./state.js";
import { textOf } from "./typing.js";

const ON_THE_CANVAS = ["behaviors", "fragments", "guards"];
// These show only under "More" until they have a value.
const SELDOM_USED = [
  "abs_version",
  "adapter",
  "blocking",
  "matches_when",
  "prompt",
  "threshold",
  "when",
  "with_only",
  "tool_errors",
  "tests",
];
const LONG_TEXTS = ["content", "criteria", "description", "that", "where", "prompt", "schema"];

/** @param {Place} place @param {Shape} shape @returns {string[]} */
function valuesFor(place, shape) {
  const [key, names] = [String(place.at(-1)), currentPart()?.names ?? {}];
  if (place.at(-2) === "with" || place.at(-2) === "with_only") return names.variables.map((name) => `{{${name}}}`);
  const seen = key === "target" ? [...Object.keys(start.seen.tools), ...start.seen.agents] : [];
  return [...seen, ...(shape.choices ?? start.usualWords[key] ?? []), ...(names[start.namesUnder[key]] ?? [])];
}

/** @param {Place} place @param {Shape} shape */
function input(place, shape) {
  const value = valueAt(place);
  const own = {
    id: `field${encodeURIComponent(JSON.stringify(place))}`,
    "data-field": place,
    "data-kind": shape.kind,
    "aria-label": place.slice(-2).join(" "),
  };
  if (shape.kind === "boolean") return [element("input", { ...own, type: "checkbox", checked: value === true })];
  if (shape.kind === "choice") {
    const choices = [...new Set([undefined, ...(shape.choices ?? []), value])];
    const options = choices.map((each) =>
      element("option", { value: JSON.stringify(each) ?? "", selected: each === value }, String(each ?? "")),
    );
    return [element("select", own, options)];
  }
  const text = textOf(value, shape.kind);
  if (LONG_TEXTS.includes(String(place.at(-1))) || place.at(-2) === "let" || text.includes("\n")) {
    return [element("textarea", { ...own, rows: 2, dir: "auto" }, text)];
  }
  const list = `${own.id}-values`;
  return [
    element("input", { ...own, value: text, list, autocomplete: "off", dir: "auto" }),
    suggestions(list, valuesFor(place, shape)),
  ];
}

/** @param {OpenFile} file @param {Place} place @param {Shape} item */
function entries(file, place, item) {
  const keys =
    place.at(-1) === "with" || place.at(-1) === "with_only"
      ? start.seen.tools[valueAt([...place.slice(0, -1), "target"])]
      : [];
  const list = `keys${encodeURIComponent(JSON.stringify(place))}`;
  const rows = Object.keys(Object(valueAt(place))).map((key) =>
    element(
      "div",
      { class: item.forms || item.item ? "entry large" : "entry" },
      element("input", { value: key, "data-key": [...place, key], "aria-label": `Name of ${key}` }),
      button("remove", "✕", { "data-place": [...place, key], "aria-label": `Remove ${key}` }),
      control(file, [...place, key], item),
    ),
  );
  const empty = blank(formsFor(place), item);
  const adding = element("input", {
    list,
    "data-new-key": place,
    "data-value": JSON.stringify(empty),
    placeholder: "Add a name",
    "aria-label": `Add to ${place.at(-1)}`,
  });
  return [element("div", {}, rows), adding, suggestions(list, keys ?? [])];
}

/** @param {OpenFile} file @param {Place} place @param {Shape} item */
function items(file, place, item) {
  const values = Array.isArray(valueAt(place)) ? [...valueAt(place)] : [];
  const rows = values.map((_, at) =>
    element(
      "fieldset",
      {},
      element(
        "legend",
        {},
        `${at + 1} `,
        button("remove", "✕", { "data-place": [...place, at], "aria-label": `Remove ${at + 1}` }),
      ),
      control(file, [...place, at], item),
    ),
  );
  const more = { "data-place": [...place, values.length], "data-value": JSON.stringify(blank(formsFor(place), item)) };
  return [element("div", {}, rows), button("insert", `Add to ${place.at(-1)}`, more)];
}

/** @param {OpenFile} file @param {Place} place @param {Shape} shape @returns {Element[]} */
function control(file, place, shape) {
  if (shape.item) return shape.kind === "map" ? entries(file, place, shape.item) : items(file, place, shape.item);
  if (!shape.forms) return input(place, shape);
  const [value, forms] = [valueAt(place), formsFor(place)];
  const form = formOf(forms, shape, value);
  const type = shape.kind === "rule" && {
    type: { shape: { kind: "choice", choices: Object.keys(forms.rules) }, help: form?.help ?? "", is_required: true },
  };
  const fields = /** @type {[string, Field][]} */ (Object.entries({ ...form?.fields, ...type })).filter(
    ([key]) =>
      !((place.length === 1 && ON_THE_CANVAS.includes(key)) || (key === "evaluations" && shape.kind !== "rule")),
  );
  const isUsual = (/** @type {[string, Field]} */ [key, field]) =>
    field.is_required ||
    key in Object(value) ||
    !(SELDOM_USED.includes(key) || (key === "dataset" && shape.kind === "rule"));
  const rows = (/** @type {[string, Field][]} */ some) => some.map(([key, field]) => row(file, [...place, key], field));
  const usual = fields
    .filter(isUsual)
    .sort(([, one], [, other]) => Number(other.is_required) - Number(one.is_required));
  const others = fields.filter((each) => !isUsual(each));
  return [
    element("div", {}, rows(usual)),
    ...(others.length ? [element("details", {}, element("summary", {}, "More"), rows(others))] : []),
  ];
}

/** @param {OpenFile} file @param {Place} place @param {Field} field */
function row(file, place, { shape, help }) {
  const [key, isGroup] = [String(place.at(-1)).replaceAll("_", " "), Boolean(shape.forms || shape.item)];
  const problems = isGroup ? [] : notesAt(file, file.view.problems, place).map(problemLine);
  const parts = [control(file, place, shape), element("small", { class: "quiet" }, help), problems].flat();
  return isGroup
    ? element("fieldset", {}, element("legend", {}, key), parts)
    : element("label", { class: shape.kind }, key, parts);
}

/** @param {OpenFile | undefined} file */
export function showSheet(file) {
  const field = file && currentPart() && fieldAt(file.selected);
  if (!file || !field) return show("sheet");
  const sheet = element(
    "fieldset",
    { class: "pad form", disabled: !file.view.lines },
    control(file, file.selected, field.shape),
  );
  show("sheet", element("h2", { class: "label" }, "Properties"), sheet);
}
