// The file's text beside the canvas, and its problems.

import { byId, element, show } from "./dom.js";
import { linesOf, problemLine } from "./lines.js";
import { changed, inTurn, setText, state } from "./state.js";

const PAUSE = 300;
const area = /** @type {HTMLTextAreaElement} */ (byId("yaml"));
/** @type {(() => void) | undefined} */
let unsent;
let typed = 0; // changes that the file has not taken yet

/** @param {OpenFile | undefined} file */
export function showSource(file) {
  area.disabled = !file;
  if (!typed && !unsent && area.value !== (file?.view.text ?? "")) area.value = file?.view.text ?? "";
  const problems = file?.view.problems ?? [];
  const { first, last } = file && file.selected.length > 1 ? linesOf(file, file.selected) : { first: 0, last: 0 };
  const numbers = area.value.split("\n").map((_, at) => {
    const problem = problems.find(({ line }) => line === at + 1);
    const mark = problem ? (problem.isWarning ? "inconclusive" : "fail") : first <= at + 1 && at < last ? "chosen" : "";
    return element("span", { class: mark }, at + 1);
  });
  show("gutter", numbers);
  byId("gutter").scrollTop = area.scrollTop;
  show(
    "problems",
    problems.map((each) =>
      element("li", {}, element("span", { class: "quiet" }, each.line ? `Line ${each.line}` : ""), problemLine(each)),
    ),
  );
}

/** Scrolls to the selected card's lines. @param {OpenFile} file */
export function revealSelected(file) {
  area.scrollTop = (linesOf(file, file.selected).first - 3) * Number.parseFloat(getComputedStyle(area).lineHeight);
}

export function listenForSource() {
  let timer = 0;
  area.addEventListener("input", () => {
    const { file } = state;
    clearTimeout(timer);
    unsent = () => {
      const text = area.value;
      unsent = undefined;
      typed += 1;
      inTurn(() => file && setText(file, text)).then(() => {
        typed -= 1;
        changed();
      });
    };
    timer = window.setTimeout(() => unsent?.(), PAUSE);
  });
  area.addEventListener("blur", () => unsent?.());
  area.addEventListener("scroll", () => {
    byId("gutter").scrollTop = area.scrollTop;
  });
}
