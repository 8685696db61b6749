// The open files, and every change of them. The text is the truth: the server reads it, and makes each edit in it.

import { ask, Refusal } from "./server.js";

/** @type {Start} */
export const start = await ask("start");

export const state = {
  names: start.files,
  /** @type {Map<string, OpenFile>} */
  files: new Map(),
  /** @type {OpenFile | undefined} */
  file: undefined,
  notice: "",
  hasConflict: false,
};

/** It says "change" when there is something new to show. */
export const events = new EventTarget();

export function changed() {
  events.dispatchEvent(new Event("change"));
}

let last = Promise.resolve();

/**
 * One after another, since each change starts from the text that the one before it left.
 * @param {() => unknown} work
 */
export function inTurn(work) {
  last = last.then(async () => {
    try {
      await work();
    } catch (error) {
      if (!(error instanceof Refusal)) reportError(error);
      state.notice = error instanceof Error ? error.message : String(error);
      state.hasConflict = error instanceof Refusal && error.status === 409;
    }
    changed();
  });
  return last;
}

/** @param {Place} place @param {OpenFile | undefined} file @returns {Value} */
export function valueAt(place, file = state.file) {
  return place.slice(1).reduce((value, part) => value?.[part], file?.view.documents[Number(place[0])]?.value);
}

export function currentPart() {
  return state.file?.view.documents[Number(state.file.selected[0])];
}

/** @param {OpenFile} file */
export function isDirty(file) {
  return file.view.text !== file.saved;
}

/** @param {OpenFile} file @param {string} text @param {Edit[]} edits */
async function load(file, text, edits = []) {
  /** @type {View} */
  const view = await ask("edit", { file: file.name, text, edits });
  if (view.text !== file.view.text) file.run = undefined;
  // While the YAML does not parse, the canvas keeps its last picture.
  file.view = view.lines || !text.trim() ? view : { ...view, documents: file.view.documents };
  while (file.selected.length > 1 && valueAt(file.selected, file) === undefined)
    file.selected = file.selected.slice(0, -1);
  if (Number(file.selected[0]) >= file.view.documents.length) file.selected = [0];
}

/** @param {OpenFile} file @param {string} text @param {Edit[]} edits */
async function change(file, text, edits) {
  const before = file.view.text;
  await load(file, text, edits);
  if (!state.hasConflict) state.notice = "";
  if (file.view.text === before) return;
  file.undo.push(before);
  file.redo = [];
}

/** @param {Edit[]} edits @param {Place} [selected] */
export async function edit(edits, selected) {
  const { file } = state;
  if (!file) return;
  await change(file, file.view.text, edits);
  if (selected) file.selected = selected;
}

/** @param {OpenFile} file @param {string} text */
export function setText(file, text) {
  return change(file, text, []);
}

/** @param {"undo" | "redo"} way */
export async function step(way) {
  const { file } = state;
  const [text, before] = [file?.[way].at(-1), file?.view.text ?? ""];
  if (!file || text === undefined) return;
  await load(file, text);
  file[way].pop();
  file[way === "undo" ? "redo" : "undo"].push(before);
}

/** @param {string} name @param {string} [newText] For a file that is not on disk yet. */
export async function open(name, newText) {
  let file = state.files.get(name);
  if (file && newText !== undefined) throw new Refusal(`${name} is open already. Choose another name.`, 400);
  if (!file) {
    const { text, version } =
      newText === undefined ? await ask("open", { file: name }) : { text: newText, version: "" };
    const view = { text, documents: [], lines: null, problems: [] };
    file = { name, view, saved: version ? text : null, version, undo: [], redo: [], selected: [0] };
    await load(file, text);
    state.files.set(name, file);
  }
  Object.assign(state, { file, notice: "", hasConflict: false });
  history.replaceState(null, "", `#${encodeURIComponent(name)}`);
}

/** @param {OpenFile} file @param {boolean} overwrite Whatever is on disk now. */
export async function save(file, overwrite = false) {
  const { version } = overwrite ? await ask("open", { file: file.name }) : file;
  file.version = (await ask("save", { file: file.name, text: file.view.text, version })).version;
  file.saved = file.view.text;
  Object.assign(state, { notice: "", hasConflict: false });
}

/**
 * Takes up what another program has saved. Undo leads back.
 * @param {boolean} always Even over changes that have not been saved.
 */
export async function followDisk(always = false) {
  const { file } = state;
  if (!file) return;
  const { text, version, files } = await ask("open", { file: file.name });
  state.names = files;
  if (!version || version === file.version || (isDirty(file) && !always)) return;
  state.hasConflict = false;
  await setText(file, text);
  Object.assign(file, { saved: text, version });
}
