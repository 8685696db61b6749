// Problems and a run's results are told by line. This finds what stands there.

import { element } from "./dom.js";

/** @param {Place} one @param {Place} other */
export function isSame(one, other) {
  return JSON.stringify(one) === JSON.stringify(other);
}

/** @param {OpenFile} file @param {Place} place */
export function linesOf(file, place) {
  const [, first, last] = file.view.lines?.find(([own]) => isSame(own, place)) ?? [place, 0, -1];
  return { first, last };
}

/**
 * Those of the notes that lie on the place's lines, but not on those of a place within it that shows its own.
 * @template {{line: number}} T
 * @param {OpenFile} file @param {T[]} notes @param {Place} place @param {Place[]} inner
 */
export function notesAt(file, notes, place, inner = []) {
  const has = (/** @type {Place} */ own, /** @type {T} */ note) => {
    const { first, last } = linesOf(file, own);
    return first <= note.line && note.line <= last;
  };
  return notes.filter((note) => has(place, note) && !inner.some((own) => has(own, note)));
}

/** @param {Problem} problem */
export function problemLine(problem) {
  return element("p", { class: `problem ${problem.isWarning ? "inconclusive" : "fail"}` }, problem.message);
}
