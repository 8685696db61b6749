// What is typed into a form, as an edit.

import { beingTyped, byId } from "./dom.js";
import { fieldAt, removal } from "./shapes.js";
import { changed, edit, inTurn, valueAt } from "./state.js";

const PAUSE = 400;

/** JSON where the text is JSON that would be written back the same, so that `1.10` and `007` stay text. @param {string} text */
function parsed(text) {
  try {
    const value = JSON.parse(text);
    return typeof value === "number" && String(value) !== text.trim() ? text : value;
  } catch {
    return text;
  }
}

/** @param {Value} value @param {string} kind @returns {string} */
export function textOf(value, kind) {
  if (value === undefined || value === null) return "";
  if (kind === "names" && Array.isArray(value)) return value.join(", ");
  return typeof value === "string" && (kind !== "value" || parsed(value) === value) ? value : JSON.stringify(value);
}

/** @param {HTMLInputElement} field @returns {Value} Undefined for nothing. */
function typedIn({ value: text, checked, dataset: { kind } }) {
  if (kind === "boolean") return checked || undefined;
  if (text === "") return undefined;
  if (kind === "names" && text.includes(","))
    return text
      .split(",")
      .map((name) => name.trim())
      .filter(Boolean);
  return kind === "text" || kind === "names" ? text : parsed(text);
}

/** @param {Place} place @param {Value} value @returns {Edit[]} */
function editsFor(place, value) {
  const [old, above] = [valueAt(place), place.slice(0, -1)];
  if (JSON.stringify(value) === JSON.stringify(old)) return [];
  if (value === undefined) return [fieldAt(place)?.is_required ? { do: "set", place, value: "" } : removal(place)];
  // A word such as `all` gives way to the keys that may stand in its place.
  const word = [above, above.slice(0, -1)].find((each) => each.length > 1 && typeof valueAt(each) === "string");
  return [...(word ? [/** @type {Edit} */ ({ do: "set", place: word, value: {} })] : []), { do: "set", place, value }];
}

/** @param {HTMLInputElement} field @returns {() => Edit[]} */
function editOf(field) {
  const { dataset, value: text } = field;
  if (dataset.field) {
    const [place, value] = [JSON.parse(dataset.field), typedIn(field)];
    return () => editsFor(place, value);
  }
  const [key, newKey, empty] = [dataset.key, dataset.newKey, dataset.value].map((json) => JSON.parse(json ?? "null"));
  const name = text.trim();
  if (!name) return () => [];
  return () =>
    key
      ? [{ do: "rename", place: key, value: name }]
      : editsFor([...newKey, name], valueAt([...newKey, name]) ?? empty);
}

export function listenForTyping() {
  let timer = 0;

  /** @param {HTMLInputElement} field @param {boolean} isDone */
  function commit(field, isDone) {
    clearTimeout(timer);
    const edits = editOf(field);
    inTurn(() => {
      const own = edits();
      return own.length ? edit(own) : undefined;
    }).then(() => {
      if (isDone) beingTyped.delete(field);
      changed();
    });
  }

  const sheet = byId("sheet");
  sheet.addEventListener("input", ({ target }) => {
    const field = /** @type {HTMLInputElement} */ (target);
    beingTyped.add(field);
    clearTimeout(timer);
    if (field.dataset.field) timer = window.setTimeout(() => commit(field, false), PAUSE);
  });
  // A field that is held has to be let go before the form shows another card.
  sheet.addEventListener("focusout", ({ target }) => {
    const field = /** @type {HTMLInputElement} */ (target);
    if (!beingTyped.has(field)) return;
    commit(field, false);
    inTurn(() => beingTyped.delete(field));
  });
  sheet.addEventListener("change", ({ target }) => {
    const field = /** @type {HTMLInputElement} */ (target);
    if (document.activeElement === field) commit(field, true);
  });
}
