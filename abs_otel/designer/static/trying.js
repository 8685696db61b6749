// Tries the file: on stored conversations after each edit, and against the agent when asked.

import { element, served, show } from "./dom.js";
import { ask, progressOfRun } from "./server.js";
import { changed, currentPart, inTurn, isDirty, save, start, state } from "./state.js";

let isBacktesting = false;
/** @type {WeakMap<OpenFile, string>} */
const lastTried = new WeakMap();

/** One at a time, and always of the newest text. @param {OpenFile} file */
async function backtest(file) {
  const { text, isDataset } = file.view;
  if (isBacktesting || isDataset || !start.conversations || lastTried.get(file) === text) return;
  isBacktesting = true;
  lastTried.set(file, text);
  try {
    const { html } = await ask("backtest", { file: file.name, text, before: file.backtested });
    Object.assign(file, html ? { backtest: html, backtested: text } : {}, { isBacktestStale: !html });
  } catch (error) {
    file.isBacktestStale = true;
    inTurn(() => Promise.reject(error));
  }
  isBacktesting = false;
  changed();
}

/** @param {OpenFile | undefined} file */
export function showTrials(file) {
  if (file) backtest(file);
  const status = isBacktesting ? "Working…" : file?.isBacktestStale ? "Waiting until the mistakes are mended" : "";
  const { run } = file ?? {};
  const verdict = run?.is_done ? (run.passed ? "pass" : "fail") : "pending";
  show(
    "backtest",
    element(
      "div",
      { id: "run" },
      run &&
        element(
          "h2",
          { class: "label" },
          "Run ",
          element("span", { class: `badge ${verdict}`, role: "status" }, run.is_done ? verdict : "running"),
        ),
      run?.report && element("pre", { class: "data" }, run.report),
    ),
    element("h2", { class: "label" }, "Backtest ", element("span", { role: "status" }, status)),
    element(
      "div",
      { class: status && "stale" },
      start.conversations
        ? served(file?.backtest ?? "")
        : element(
            "p",
            { class: "pad quiet" },
            "To see what the rules would have done, give trace files or a monitor's data dir: abs-otel design SESSIONS SOURCE",
          ),
    ),
  );
}

/** Saves, and plays the session. Editing goes on meanwhile, and ends the colours. */
export async function run() {
  const [{ file }, name] = [state, String(currentPart()?.value.session)];
  if (!file) return;
  if (isDirty(file)) await save(file);
  file.run = { lines: [], is_done: false, passed: false, report: "" };
  follow(file, name).catch((error) => {
    file.run = undefined;
    inTurn(() => Promise.reject(error));
  });
}

/** @param {OpenFile} file @param {string} name */
async function follow(file, name) {
  for await (const progress of progressOfRun({ file: file.name, name })) {
    if (file.run) file.run = progress;
    changed();
  }
}
