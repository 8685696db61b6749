// Adding, moving and removing cards: by button, by dragging and by keyboard.

import { byId } from "./dom.js";
import { isSame } from "./lines.js";
import { Refusal } from "./server.js";
import { removal } from "./shapes.js";
import { changed, currentPart, edit, inTurn, state, valueAt } from "./state.js";

/** @typedef {{sort: string, value: Value, from?: Place}} Dragged */

/** @param {string | undefined} json @returns {Place} */
export const placeIn = (json) => JSON.parse(json ?? "[]");

/** @param {Place} list @returns {Place} */
const endOf = (list) => [...list, valueAt(list)?.length ?? 0];

/** @param {Place} place @param {Value} value */
function insert(place, value) {
  return edit([{ do: "insert", place, value }], place);
}

/** After the selected card, where that makes sense. @param {string} sort @param {Value} value */
export function add(sort, value) {
  const selected = state.file?.selected ?? [0];
  const step = selected.slice(0, selected[1] === "fragments" ? 4 : selected[1] === "behaviors" ? 3 : 0);
  if (sort === "behavior") {
    return insert(
      step.length ? [...step.slice(0, -1), Number(step.at(-1)) + 1] : endOf([selected[0], "behaviors"]),
      value,
    );
  }
  if (sort === "rule")
    return insert(endOf([selected[0], currentPart()?.kind === "policy" ? "guards" : "evaluations"]), value);
  if (!step.length) throw new Refusal("Choose the step that the rule is about first, or drag the rule onto it.", 400);
  return insert(endOf([...step, "evaluations"]), value);
}

/** @param {Place} place @param {number} to */
async function move(place, to) {
  const list = place.slice(0, -1);
  if (to >= 0 && to < valueAt(list).length) await edit([{ do: "move", place, value: to }], [...list, to]);
}

function focusSelected() {
  changed();
  byId("canvas").querySelector("li[aria-current]")?.querySelector("button")?.focus();
}

/** @type {Record<string, Action>} */
export const arrangingActions = {
  add: ({ sort, value }) => add(sort ?? "", JSON.parse(value ?? "{}")),
  move: ({ place, by }) => move(placeIn(place), Number(placeIn(place).at(-1)) + Number(by)).then(focusSelected),
  remove: ({ place }) => edit([removal(placeIn(place))]),
};

/** Where it would land. @param {DragEvent} event @param {Dragged} dragged */
function landing(event, { sort }) {
  const under = event.target instanceof Element ? event.target : null;
  const near = (/** @type {string} */ selector) =>
    /** @type {HTMLElement | null | undefined} */ (under?.closest(selector));
  const card = near(`li[data-sort="${sort === "behavior" ? sort : "rule"}"]`);
  if (card) {
    const [place, { top, height }] = [placeIn(card.dataset.place), card.getBoundingClientRect()];
    const isAfter = event.clientY > top + height / 2;
    return {
      at: card,
      side: isAfter ? "after" : "before",
      place: [...place.slice(0, -1), Number(place.at(-1)) + Number(isAfter)],
    };
  }
  const step = sort !== "behavior" && near('li[data-sort="behavior"]');
  if (step) return { at: step, side: "on", place: endOf([...placeIn(step.dataset.place), "evaluations"]) };
  const list = near(`.list[data-sort="${sort}"]`);
  return list && { at: list, side: "on", place: endOf(placeIn(list.dataset.list)) };
}

/** @param {Dragged} dragged @param {Place} place */
function drop({ value, from }, place) {
  const index = Number(place.at(-1));
  if (!from) return insert(place, value);
  if (isSame(from.slice(0, -1), place.slice(0, -1))) return move(from, index - Number(index > Number(from.at(-1))));
  return edit([{ do: "insert", place, value }, removal(from)], place);
}

export function listenForArranging() {
  /** @type {Dragged | undefined} */
  let dragged;
  const unmark = () => document.querySelector("[data-landing]")?.removeAttribute("data-landing");
  document.addEventListener("dragstart", (event) => {
    const { sort, value, place } = event.target instanceof HTMLElement ? event.target.dataset : {};
    const from = place ? placeIn(place) : undefined;
    dragged = sort ? { sort, from, value: from ? valueAt(from) : JSON.parse(value ?? "{}") } : undefined;
    if (dragged) event.dataTransfer?.setData("application/x-abs-otel", "card"); // Firefox drags nothing without
  });
  document.addEventListener("dragover", (event) => {
    const found = dragged && landing(event, dragged);
    unmark();
    if (!found) return;
    event.preventDefault();
    found.at.dataset.landing = found.side;
  });
  document.addEventListener("drop", (event) => {
    const [own, found] = [dragged, dragged && landing(event, dragged)];
    if (!(own && found)) return;
    event.preventDefault();
    inTurn(() => drop(own, found.place));
  });
  document.addEventListener("dragend", () => {
    dragged = undefined;
    unmark();
  });
  byId("canvas").addEventListener("keydown", (event) => {
    const { target, key } = event;
    const by = event.altKey && { ArrowUp: "-1", ArrowDown: "1" }[key];
    if (!(target instanceof HTMLElement && target.matches(".choose") && (by || key === "Delete"))) return;
    event.preventDefault();
    const { place } = target.dataset;
    inTurn(() => (by ? arrangingActions.move({ place, by }) : arrangingActions.remove({ place })));
  });
}
