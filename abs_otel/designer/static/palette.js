// What can be added, by a click or by dragging.

import { button, element, show } from "./dom.js";
import { blankRule, formsFor } from "./shapes.js";
import { currentPart, start } from "./state.js";

const BEHAVIORS = {
  "User says": { actor: "user", action: "says" },
  "User confirms": { actor: "user", action: "confirms" },
  "Assistant asks": { actor: "assistant", action: "asks" },
  "Assistant informs": { actor: "assistant", action: "informs" },
  "Assistant calls": { actor: "assistant", action: "calls" },
  "Tool responds": { actor: "tool", action: "responds" },
  "Assistant hands off": { actor: "assistant", action: "hands_off" },
};

/** Whether it is about the whole conversation, and not about one step's content. @param {Form} form */
function isChainRule(form) {
  const isAboutSteps = (/** @type {Shape} */ shape) => shape.forms !== undefined || shape.item !== undefined;
  return Object.entries(form.fields).some(
    ([key, { shape, is_required }]) =>
      is_required && shape.kind !== "map" && (isAboutSteps(shape) || key in start.namesUnder),
  );
}

/** @param {string} label @param {string} sort @param {Value} value @param {string} [help] */
function entry(label, sort, value, help) {
  return button("add", label, { draggable: "true", "data-sort": sort, "data-value": value, title: help });
}

/** @param {string} title @param {Element[]} entries */
function group(title, entries) {
  return element("div", { role: "group", "aria-label": title }, element("h2", { class: "label" }, title), entries);
}

/** @param {OpenFile | undefined} file */
export function showPalette(file) {
  const part = currentPart();
  if (!file || !part || part.kind === "config") return show("palette");
  const forms = formsFor(file.selected);
  const rules = (/** @type {boolean} */ chain, /** @type {string} */ sort) =>
    Object.entries(forms.rules)
      .filter(([, name]) => isChainRule(forms.by_name[name]) === chain)
      .map(([type, name]) => entry(type.replaceAll("_", " "), sort, blankRule(forms, type), forms.by_name[name].help));
  if (part.kind === "policy") {
    const usual = Object.entries(start.usualGuards).map(([kind, [title]]) =>
      button("guard", title, { "data-kind": kind }),
    );
    return show("palette", group("Usual guards", usual), group("Other guards", rules(true, "rule")));
  }
  const behaviors = Object.entries(BEHAVIORS).map(([label, value]) => entry(label, "behavior", value));
  const includes = part.names.fragments.map((name) => entry(`Include ${name}`, "behavior", { include: name }));
  show(
    "palette",
    group("Steps", [...behaviors, ...includes, button("fragment", "New fragment")]),
    group("Rules on the conversation", rules(true, "rule")),
    group("Rules on a step", rules(false, "step rule")),
  );
}
