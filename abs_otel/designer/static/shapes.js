// What may stand at a place in the file, by the schema's forms.

import { start, state, valueAt } from "./state.js";

/** @param {Place} place */
export function formsFor(place) {
  return start.forms[state.file?.view.documents[Number(place[0])]?.kind ?? "session"];
}

/** @param {Forms} forms @param {Shape} shape @param {Value} value @returns {Form | undefined} */
export function formOf(forms, shape, value) {
  if (shape.kind === "rule") return forms.by_name[forms.rules[value?.type]];
  const own = (shape.forms ?? []).map((name) => forms.by_name[name]);
  const hasItsKeys = (/** @type {Form} */ form) =>
    Object.entries(form.fields).every(([key, field]) => !field.is_required || key in Object(value));
  return own.find(hasItsKeys) ?? own[0];
}

/** @param {Place} place @returns {Field | undefined} */
export function fieldAt(place) {
  if (place.length === 1) return { shape: { kind: "object", forms: [""] }, help: "", is_required: true };
  const above = fieldAt(place.slice(0, -1));
  if (above?.shape.item) return { shape: above.shape.item, help: "", is_required: true };
  return above && formOf(formsFor(place), above.shape, valueAt(place.slice(0, -1)))?.fields[String(place.at(-1))];
}

/** The least that can stand there. @param {Forms} forms @param {Shape} shape @returns {Value} */
export function blank(forms, shape) {
  if (shape.kind === "rule") return blankRule(forms, "never");
  if (shape.kind === "list") return shape.item ? [blank(forms, shape.item)] : [];
  if (shape.forms?.[0] === "Selector") return { actor: "assistant", action: "calls" };
  if (shape.forms) return required(forms, forms.by_name[shape.forms[0]]);
  return { number: 1, map: {}, boolean: true, choice: shape.choices?.[0] }[String(shape.kind)] ?? "";
}

/** @param {Forms} forms @param {string} type */
export function blankRule(forms, type) {
  return { ...required(forms, forms.by_name[forms.rules[type]]), type };
}

/** @param {Forms} forms @param {Form} form */
function required(forms, form) {
  const fields = Object.entries(form.fields).filter(([, field]) => field.is_required);
  return Object.fromEntries(fields.map(([key, field]) => [key, blank(forms, field.shape)]));
}

/** Takes the value away, and with it what would be left empty. @param {Place} place @returns {Edit} */
export function removal(place) {
  const above = place.slice(0, -1);
  const isLast = above.length > 1 && Object.keys(Object(valueAt(above))).length === 1;
  return isLast && !fieldAt(above)?.is_required ? removal(above) : { do: "remove", place };
}
