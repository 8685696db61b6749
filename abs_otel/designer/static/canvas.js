// The file's steps and rules, as cards.

import { brief, button, element, show } from "./dom.js";
import { isSame, notesAt, problemLine } from "./lines.js";
import { currentPart, start, valueAt } from "./state.js";

/** @param {Value} step */
export function wordsOf(step) {
  return step?.include
    ? `include ${step.include}`
    : [step?.actor, step?.action, step?.target].flat().filter(Boolean).join(" ");
}

/** @param {Value} rule */
function summaryOf(rule) {
  const steps = [rule.after, rule.first, rule.match, rule.then, ...(Array.isArray(rule.order) ? rule.order : [])];
  const detail = rule.that ?? rule.variable ?? rule.behavior ?? rule.value ?? rule.pattern ?? rule.criteria;
  return [steps.filter(Boolean).map(wordsOf).join(" → "), brief(detail)].filter(Boolean).join(": ");
}

/** @param {Place} place @returns {Place[]} */
function itemsAt(place) {
  const items = valueAt(place);
  return Array.isArray(items) ? items.map((_, at) => [...place, at]) : [];
}

/** @param {OpenFile} file @param {Place} place @param {Place[]} inner */
function notes(file, place, inner) {
  const [result] = notesAt(file, file.run?.lines ?? [], place, inner);
  const problems = notesAt(file, file.view.problems, place, inner);
  return {
    state: result?.state,
    shown: [
      ...problems.map(problemLine),
      result?.reason && result.state !== "pass" && element("p", { class: "reason" }, result.reason),
    ],
  };
}

/** @param {OpenFile} file @param {Place} place @param {string} sort @returns {Element} */
function card(file, place, sort) {
  const value = Object(valueAt(place));
  const rules = sort === "behavior" ? itemsAt([...place, "evaluations"]) : [];
  const { state, shown } = notes(file, place, rules);
  const title = sort === "rule" ? [value.type, value.id].filter(Boolean).join(" · ") : wordsOf(value);
  const detail = sort === "rule" ? summaryOf(value) : brief(value.content ?? value.with ?? value.with_only);
  const captures = Object.keys(Object(value.capture)).map((name) => `captures ${name}`);
  const tags = [value.optional && "optional", value.requires && `only after ${value.requires}`, ...captures].filter(
    Boolean,
  );
  const own = { "data-place": place };
  return element(
    "li",
    {
      class: `item ${state ?? ""}`,
      draggable: "true",
      "data-sort": sort,
      "data-actor": brief(value.actor),
      "aria-current": isSame(place, file.selected) && "true",
      ...own,
    },
    element(
      "div",
      { class: "head" },
      element(
        "button",
        { type: "button", class: "choose", "data-do": "select", ...own },
        element("b", {}, title),
        element("span", { dir: "auto" }, detail),
      ),
      state && element("span", { class: `badge ${state}` }, state),
      button("move", "↑", { "data-by": -1, "aria-label": `Move ${title} up`, ...own }),
      button("move", "↓", { "data-by": 1, "aria-label": `Move ${title} down`, ...own }),
      button("remove", "✕", { "aria-label": `Remove ${title}`, ...own }),
    ),
    element(
      "div",
      {},
      tags.map((tag) => element("span", { class: "tag" }, tag)),
      shown,
    ),
    element(
      "ol",
      { class: "items" },
      rules.map((rule) => card(file, rule, "rule")),
    ),
  );
}

/** @param {OpenFile} file @param {string} title @param {Place} place @param {string} sort @param {Element[]} more */
function list(file, title, place, sort, ...more) {
  const cards = itemsAt(place).map((item) => card(file, item, sort));
  return element(
    "div",
    { class: "list", "data-list": place, "data-sort": sort, role: "group", "aria-label": title },
    element("h2", { class: "label" }, title, more),
    element("ol", { class: "items" }, cards),
    element("p", { class: "drop quiet" }, cards.length ? "" : "Drag one here from the palette, or click it there."),
  );
}

/** @param {Record<string, Value>[]} rows */
function table(rows) {
  const columns = Object.keys(rows[0]);
  const head = element(
    "tr",
    {},
    columns.map((name) => element("th", { scope: "col" }, name)),
  );
  const body = rows.map((row) =>
    element(
      "tr",
      {},
      columns.map((name) => element("td", {}, brief(row[name], 40))),
    ),
  );
  return element(
    "table",
    { class: "dataset" },
    element("caption", { class: "label" }, "The dataset's first rows"),
    head,
    body,
  );
}

/** @param {OpenFile | undefined} file */
export function showCanvas(file) {
  const part = currentPart();
  if (!file || !part) {
    const text = file?.view.isDataset
      ? "A dataset has the names of its columns on the first line, and then a line for each case. Save it, and name it under `dataset` in a session."
      : file
        ? "There is nothing to draw here yet. Write in the file beside this."
        : "There is no file here yet.";
    const first = !file &&
      start.mayAddFiles && [
        button("new", "New session", { "data-kind": "session", class: "primary" }),
        button("new", "New policy", { "data-kind": "policy" }),
      ];
    return show("canvas", element("div", { class: "pad empty" }, element("p", {}, text), first));
  }
  const root = file.selected.slice(0, 1);
  const fragments = Object.keys(Object(part.value.fragments)).map((name) => [...root, "fragments", name]);
  const lists = [...["behaviors", "evaluations", "guards"].map((key) => [...root, key]), ...fragments];
  const { state, shown } = notes(file, root, lists.flatMap(itemsAt));
  const tabs = file.view.documents.map(({ kind, value }, at) =>
    button("select", brief(value.session ?? value.policy ?? (value.fragments ? "fragments" : kind)), {
      "data-place": [at],
      "aria-current": at === root[0] && "true",
      class: isSame([at], file.selected) ? "primary" : "",
    }),
  );
  const isScript = part.kind === "session" && "session" in part.value;
  show(
    "canvas",
    element("div", { class: `pad title ${state ?? ""}` }, element("div", { class: "actions" }, tabs), shown),
    isScript && list(file, "Steps", lists[0], "behavior"),
    isScript && list(file, "Rules on the conversation", lists[1], "rule"),
    part.kind === "policy" && list(file, "Guards", lists[2], "rule"),
    fragments.map((place) =>
      list(
        file,
        `Fragment ${place[2]}`,
        place,
        "behavior",
        button("remove", "✕", { "data-place": place, "aria-label": `Remove the fragment ${place[2]}` }),
      ),
    ),
    part.rows.length > 0 && table(part.rows),
  );
}
