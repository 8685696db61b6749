// Makes elements. Text stays text: only `served` takes markup, and only the server's, which has escaped it.

import { update } from "../static/update.js";

/** @typedef {Node | string | number | false | null | undefined} Child */

/**
 * @param {Element} node
 * @param {Record<string, unknown>} attributes
 * @param {(Child | Child[])[]} children
 */
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === undefined || value === null) continue;
    node.setAttribute(name, value === true ? "" : typeof value === "object" ? JSON.stringify(value) : String(value));
  }
  for (const child of children.flat()) if (child) node.append(child instanceof Node ? child : String(child));
  return node;
}

/** @param {string} tag @param {Record<string, unknown>} attributes @param {(Child | Child[])[]} children */
export function element(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Record<string, unknown>} attributes @param {(Child | Child[])[]} children */
export function drawing(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} action @param {string} label @param {Record<string, unknown>} attributes */
export function button(action, label, attributes = {}) {
  return element("button", { type: "button", "data-do": action, ...attributes }, label);
}

/** @param {string} html */
export function served(html) {
  const holder = document.createElement("div");
  holder.innerHTML = html;
  return holder;
}

/** @param {string} id */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`The page has no #${id}`);
  return found;
}

/** Fields whose text has not yet reached the file. */
export const beingTyped = new WeakSet();

/** @param {string} id @param {(Child | Child[])[]} children */
export function show(id, ...children) {
  const region = byId(id);
  const fresh = filled(/** @type {Element} */ (region.cloneNode()), {}, children);
  update(region, fresh, (node) => beingTyped.has(node));
}

/** @param {string} id @param {string[]} values */
export function suggestions(id, values) {
  return element(
    "datalist",
    { id },
    [...new Set(values)].map((value) => element("option", { value })),
  );
}

/** @param {Value} value @param {number} width */
export function brief(value, width = 90) {
  const text = typeof value === "string" ? value : (JSON.stringify(value) ?? "");
  return text.length > width ? `${text.slice(0, width - 1)}…` : text;
}
