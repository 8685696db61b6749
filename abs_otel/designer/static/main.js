// Puts the page together, and sends each click to its action.

import { arrangingActions, listenForArranging, placeIn } from "./arranging.js";
import { showCanvas } from "./canvas.js";
import { dialogActions } from "./dialogs.js";
import { button, byId, element, show } from "./dom.js";
import { showFlow } from "./flow.js";
import { showPalette } from "./palette.js";
import { showSheet } from "./sheet.js";
import { listenForSource, revealSelected, showSource } from "./source.js";
import { currentPart, edit, events, followDisk, inTurn, isDirty, open, save, start, state, step } from "./state.js";
import { run, showTrials } from "./trying.js";
import { listenForTyping } from "./typing.js";

const DISK_PERIOD = 2000;

/** @type {Record<string, Action>} */
const ACTIONS = {
  ...arrangingActions,
  ...dialogActions,
  select: ({ place }) => {
    if (!state.file) return;
    state.file.selected = placeIn(place);
    revealSelected(state.file);
  },
  insert: ({ place, value }) => edit([{ do: "insert", place: placeIn(place), value: JSON.parse(value ?? "null") }]),
  undo: () => step("undo"),
  redo: () => step("redo"),
  save: () => state.file && save(state.file),
  overwrite: () => state.file && save(state.file, true),
  reload: () => followDisk(true),
  run,
};

/** @param {OpenFile | undefined} file */
function showToolbar(file) {
  const options = [...new Set([...state.names, ...state.files.keys()])].map((name) => {
    const own = state.files.get(name);
    return element(
      "option",
      { value: name, selected: name === file?.name },
      name,
      own && isDirty(own) && " (not saved)",
    );
  });
  const kinds = start.mayAddFiles ? ["session", "policy", "dataset"] : [];
  const mayRun = currentPart()?.value.session !== undefined && file?.run?.is_done !== false;
  show(
    "toolbar",
    element(
      "span",
      { class: "brand" },
      element("img", { src: "static/icon.svg", alt: "", width: 22, height: 22 }),
      "abs-otel",
    ),
    element(
      "div",
      { class: "actions" },
      element("select", { id: "files", "aria-label": "File", hidden: !options.length }, options),
      kinds.map((kind) => button("new", `New ${kind}`, { "data-kind": kind })),
      start.conversations > 0 && button("traffic", "From traffic"),
    ),
    element(
      "div",
      { class: "actions end" },
      button("undo", "Undo", { disabled: !file?.undo.length }),
      button("redo", "Redo", { disabled: !file?.redo.length }),
      element("span", { id: "saved", class: "quiet", role: "status" }, file && (isDirty(file) ? "Not saved" : "Saved")),
      button("save", "Save", { disabled: !file }),
      button("run", file && isDirty(file) ? "Save and run" : "Run", { class: "primary", disabled: !mayRun }),
    ),
  );
  const choices = state.hasConflict && [button("reload", "Load what is on disk"), button("overwrite", "Overwrite it")];
  show("notice", state.notice && element("p", { class: "note fail actions", role: "alert" }, state.notice, choices));
}

events.addEventListener("change", () => {
  for (const showPart of [showToolbar, showPalette, showCanvas, showSheet, showSource, showFlow, showTrials])
    showPart(state.file);
});
document.addEventListener("click", ({ target }) => {
  const pressed = /** @type {HTMLElement | null} */ (target instanceof Element ? target.closest("[data-do]") : null);
  // A copy, since the element may stand for something else by the time that its turn comes.
  const data = { ...pressed?.dataset };
  if (pressed) inTurn(() => ACTIONS[data.do ?? ""](data));
});
byId("toolbar").addEventListener("change", ({ target }) => {
  const { value } = /** @type {HTMLSelectElement} */ (target);
  inTurn(() => open(value));
});
document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const isField = target instanceof HTMLElement && target.matches("input, textarea");
  const undoing = !isField && { z: event.shiftKey ? "redo" : "undo", y: "redo" }[key.toLowerCase()];
  const action = (event.ctrlKey || event.metaKey) && (key === "s" ? "save" : undoing);
  if (!action) return;
  event.preventDefault();
  if (isField) {
    // So that what was typed is in the file.
    target.blur();
    target.focus();
  }
  inTurn(() => ACTIONS[action]({}));
});
addEventListener("beforeunload", (event) => {
  if ([...state.files.values()].some(isDirty)) event.preventDefault();
});
listenForArranging();
listenForTyping();
listenForSource();

async function watchDisk() {
  if (!document.hidden) await inTurn(followDisk);
  setTimeout(watchDisk, DISK_PERIOD);
}

const first = [decodeURIComponent(location.hash.slice(1)), start.first, ...start.files].find((name) =>
  start.files.includes(name),
);
await inTurn(() => first && open(first));
setTimeout(watchDisk, DISK_PERIOD);
