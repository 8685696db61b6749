// New files, the usual guards, real conversations and what `learn` proposes.

import { add } from "./arranging.js";
import { button, byId, element, served, show, suggestions } from "./dom.js";
import { ask, Refusal } from "./server.js";
import { currentPart, edit, inTurn, open, start, state } from "./state.js";

const dialog = /** @type {HTMLDialogElement} */ (byId("dialog"));

/** @param {string} title @param {(Element | false)[]} parts */
function openDialog(title, ...parts) {
  byId("dialog-body").replaceChildren(element("h2", {}, title), ...parts.filter((part) => part !== false));
  dialog.setAttribute("aria-label", title || "A conversation");
  if (!dialog.open) dialog.showModal();
  dialog.querySelector("input")?.focus();
}

/** @param {string} label @param {string} name @param {string} value */
function field(label, name, value = "") {
  return element(
    "label",
    {},
    label,
    element("input", { name, value, list: `offered-${name}`, autocomplete: "off", required: true }),
  );
}

/**
 * A refusal shows in the dialog, which then stays open.
 * @param {Element[]} parts @param {string} label @param {(answers: Record<string, string>) => Promise<unknown>} done
 */
function form(parts, label, done) {
  const alert = element("p", { class: "problem fail", role: "alert" });
  const made = element(
    "form",
    { class: "form" },
    parts,
    alert,
    element("button", { type: "submit", class: "primary" }, label),
  );
  made.addEventListener("submit", (event) => {
    event.preventDefault();
    inTurn(() =>
      done(answersIn(made)).then(
        () => dialog.close(),
        (error) => alert.replaceChildren(error.message),
      ),
    );
  });
  return made;
}

/** @param {Element} made @returns {Record<string, string>} */
function answersIn(made) {
  return Object.fromEntries(
    [...made.querySelectorAll("input"), ...made.querySelectorAll("select")].map((each) => [each.name, each.value]),
  );
}

/** To the policy that is open, or else to the first there is, or else to a new one. @param {Value} guard */
async function addGuard(guard) {
  const existing = [...state.files.keys(), ...state.names].find((name) => name.includes(".policy."));
  if (currentPart()?.kind !== "policy") {
    const { file, text } = existing
      ? { file: existing, text: undefined }
      : await ask("new", { kind: "policy", name: "Policy" });
    await open(file, text);
  }
  await add("rule", guard);
}

/** @param {string} kind @param {string} tool */
function askForGuard(kind, tool) {
  const kinds = Object.entries(start.usualGuards).map(([value, [title]]) =>
    element("option", { value, selected: value === kind }, title),
  );
  const choice = element("label", {}, "Kind", element("select", { name: "kind" }, kinds));
  const fields = Object.entries(start.usualGuards[kind][1]).map(([name, label]) =>
    field(label, name, name === "tool" ? tool : ""),
  );
  const preview = element("pre", { class: "data", "aria-label": "As CEL" });
  const made = form([choice, ...fields, preview], "Add the guard", async (answers) =>
    addGuard(await ask("guard", { answers })),
  );

  async function refresh() {
    const answers = answersIn(made);
    if (answers.kind !== kind) return askForGuard(answers.kind, answers.tool);
    const { tools, fields } = start.seen;
    const offered = {
      tool: Object.keys(tools),
      argument: tools[answers.tool],
      field: Object.keys(fields),
      value: fields[answers.field],
    };
    show(
      "suggestions",
      Object.entries(offered).map(([name, values]) =>
        suggestions(`offered-${name}`, Array.isArray(values) ? values : []),
      ),
    );
    const guard = await ask("guard", { answers }).catch(() => undefined);
    if (JSON.stringify(answers) === JSON.stringify(answersIn(made)))
      preview.textContent = guard?.that ?? guard?.message ?? "";
  }

  made.addEventListener("input", refresh);
  openDialog("A guard", made);
  refresh();
}

/** @param {string} words */
async function listConversations(words) {
  /** @type {{number: number, id: string, opening: string}[]} */
  const found = await ask("conversations", { text: words });
  const rows = found.map(({ number, id, opening }) =>
    element(
      "li",
      {},
      button("evidence", id, { class: "link", "data-conversation": number }),
      " ",
      element("span", { dir: "auto" }, opening),
    ),
  );
  if (document.getElementById("found")) show("found", rows);
}

async function listProposals() {
  /** @type {{sessions: {name: string, count: number, text: string}[], guards: {guard: Value, held: number, failed: number}[]}} */
  const { sessions, guards } = await ask("proposals");
  const rows = [
    ...guards.map(({ guard, held, failed }) =>
      element(
        "li",
        {},
        button("propose", "Add the guard", { "data-value": guard }),
        ` ${guard.message} It held in ${held} of ${held + failed}.`,
      ),
    ),
    ...sessions.map(({ name, count, text }) =>
      element(
        "li",
        {},
        button("new", "Start the session", { "data-kind": "session", "data-name": name, "data-text": text }),
        ` ${name}, from ${count} conversations.`,
      ),
    ),
  ];
  if (document.getElementById("proposals"))
    show("proposals", rows.length ? rows : element("li", {}, "Nothing held often enough."));
}

/** @param {Promise<unknown>} work It does not hold up edits. */
function inBackground(work) {
  work.catch((error) => inTurn(() => Promise.reject(error)));
}

/** @type {Record<string, Action>} */
export const dialogActions = {
  new: ({ kind, name, text, conversation }) => {
    if (!start.mayAddFiles)
      throw new Refusal("The designer was started on one file. Start it on a folder to add others.", 400);
    const made = form([field("Name", "name", name)], "Create", async (answers) => {
      const created = await ask("new", {
        kind,
        text,
        name: answers.name,
        conversation: conversation ? Number(conversation) : null,
      });
      await open(created.file, created.text);
    });
    openDialog(`A new ${kind}`, made);
  },
  fragment: () => {
    const made = form([field("Name", "name")], "Create", async ({ name }) => {
      const place = [state.file?.selected[0] ?? 0, "fragments", name, 0];
      await edit([{ do: "insert", place, value: { actor: "user", action: "says" } }], place);
    });
    openDialog("A new fragment: steps that can be included in several places", made);
  },
  guard: ({ kind, tool }) => askForGuard(kind ?? "look_up_first", tool ?? ""),
  propose: ({ value }) => addGuard(JSON.parse(value ?? "{}")).then(() => dialog.close()),
  evidence: ({ conversation, name, rule }) => {
    const about = {
      file: state.file?.name,
      text: state.file?.backtested,
      name,
      rule,
      conversation: Number(conversation),
    };
    inBackground(ask("evidence", about).then(({ html }) => openDialog("", served(html))));
  },
  traffic: () => {
    const search = element("input", {
      type: "search",
      placeholder: "Words in it",
      "aria-label": "Find a conversation",
    });
    search.addEventListener("change", () =>
      inBackground(listConversations(/** @type {HTMLInputElement} */ (search).value)),
    );
    openDialog(
      "Start from real traffic",
      element("h3", {}, "What the agent nearly always does. Read it before you rely on it."),
      element("ul", { id: "proposals", class: "choices" }, element("li", {}, "Working…")),
      element("h3", {}, "One conversation"),
      search,
      element("ul", { id: "found", class: "choices" }),
    );
    inBackground(listConversations(""));
    inBackground(listProposals());
  },
};
