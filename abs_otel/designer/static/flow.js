// A picture of the session. An optional step, with those that depend on it, is a branch beside the main line.

import { wordsOf } from "./canvas.js";
import { brief, drawing, element, show } from "./dom.js";
import { notesAt } from "./lines.js";
import { currentPart, valueAt } from "./state.js";

const BOX = { width: 200, height: 28, pitch: 44, lane: 225 };
const MOST_STEPS = 300;

/** With each fragment in the place of its include. @param {OpenFile} file @param {Place} list @param {string[]} within @returns {Place[]} */
function stepsIn(file, list, within = []) {
  /** @type {Place[]} */
  const steps = [];
  for (const [at, step] of (Array.isArray(valueAt(list)) ? valueAt(list) : []).entries()) {
    const name = step?.include;
    const owner = file.view.documents.findLastIndex(
      (part, number) => number <= Number(list[0]) && name in Object(part.value.fragments),
    );
    if (steps.length > MOST_STEPS) break;
    steps.push(
      ...(owner < 0 || within.includes(name)
        ? [[...list, at]]
        : stepsIn(file, [owner, "fragments", name], [...within, name])),
    );
  }
  return steps;
}

/** @param {{x: number, y: number}} from @param {{x: number, y: number}} to */
function arrow(from, to) {
  const [x1, y1, x2, y2] = [from.x + BOX.width / 2, from.y + BOX.height, to.x + BOX.width / 2, to.y];
  const middle = (y1 + y2) / 2;
  return drawing("path", {
    class: x1 === x2 && from.x < BOX.lane ? "arrow" : "arrow branch",
    d: `M${x1} ${y1}C${x1} ${middle} ${x2} ${middle} ${x2} ${y2}m-3 -4l3 4l3 -4`,
  });
}

/** @param {OpenFile | undefined} file */
export function showFlow(file) {
  const steps = file && currentPart()?.kind === "session" ? stepsIn(file, [file.selected[0], "behaviors"]) : [];
  if (!file || !steps.length) return show("flow");
  /** @type {{place: Place, step: Value, x: number, y: number, isBranch: boolean}[]} */
  const boxes = [];
  for (const [at, place] of steps.entries()) {
    const step = Object(valueAt(place));
    const isBranch = Boolean(
      step.optional || boxes.some((box) => box.isBranch && step.requires && box.step.id === step.requires),
    );
    boxes.push({ place, step, isBranch, x: 2 + BOX.lane * Number(isBranch), y: 2 + BOX.pitch * at });
  }
  const arrows = boxes.flatMap((box, at) => {
    const before = boxes.slice(0, at);
    const [main, previous] = [before.findLast((each) => !each.isBranch), before.at(-1)];
    const required = box.isBranch && before.findLast((each) => box.step.requires && each.step.id === box.step.requires);
    return [...new Set(required ? [required] : [main, previous])].flatMap((from) => (from ? [arrow(from, box)] : []));
  });
  const shapes = boxes.map(({ place, step, x, y, isBranch }) =>
    drawing(
      "g",
      {
        class: `${isBranch ? "branch" : ""} ${notesAt(file, file.run?.lines ?? [], place)[0]?.state ?? ""}`,
        "data-do": "select",
        "data-place": place,
      },
      drawing("rect", { x, y, width: BOX.width, height: BOX.height, rx: 7 }),
      drawing("text", { x: x + BOX.width / 2, y: y + 18 }, brief(wordsOf(step), 30)),
    ),
  );
  const size = {
    width: BOX.width + 4 + BOX.lane * Number(boxes.some((box) => box.isBranch)),
    height: BOX.pitch * boxes.length,
  };
  const label = `The flow of ${boxes.length} steps, of which ${boxes.filter((box) => box.isBranch).length} are on branches`;
  show(
    "flow",
    element("h2", { class: "label" }, "Flow"),
    drawing(
      "svg",
      { ...size, viewBox: `0 0 ${size.width} ${size.height}`, role: "img", "aria-label": label },
      arrows,
      shapes,
    ),
  );
}
