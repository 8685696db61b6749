// Keeps a page current by fetching it again. Everything else works without scripts.

import { update } from "./update.js";

const PERIOD = 3000;
const PATIENCE = 15000;
const UNITS = [
  { size: 86400, name: "d" },
  { size: 3600, name: "h" },
  { size: 60, name: "min" },
];
// The monitor's clock counts, since this machine's may be wrong.
const skew = Number(document.body.dataset.now) * 1000 - Date.now();

function age() {
  for (const time of document.querySelectorAll("time.ago")) {
    const seconds = (Date.now() + skew - Date.parse(time.getAttribute("datetime") ?? "")) / 1000;
    const unit = UNITS.find(({ size }) => seconds >= size);
    const words = unit ? `${Math.floor(seconds / unit.size)} ${unit.name} ago` : "just now";
    if (time.textContent !== words) time.textContent = words;
  }
}

/** @param {Node} node */
function isBeingFilledIn(node) {
  if (!(node instanceof HTMLFormElement)) return false;
  const fields = [...node.querySelectorAll("textarea"), ...node.querySelectorAll("input")];
  return node.contains(document.activeElement) || fields.some((field) => field.value !== field.defaultValue);
}

/** @param {Document} page @param {string} selector */
function updateRegions(page, selector) {
  for (const region of document.querySelectorAll(selector)) {
    const fresh = page.getElementById(region.id);
    if (fresh) update(region, document.importNode(fresh, true), isBeingFilledIn);
  }
  age();
}

/** @param {Document} page */
function listOf(page) {
  const mark = (/** @type {string} */ id) => page.getElementById(id)?.dataset.mark;
  const rows = [...page.querySelectorAll(".rows > li")].map((row) => row.id);
  return { rows, total: Number(mark("list")), latest: mark("latest") };
}

/**
 * Rows stay where they are, and only their badges change. Returns the words of an offer to show the rest.
 * @param {Document} page
 */
function holdList(page) {
  const [shown, fresh] = [listOf(document), listOf(page)];
  updateRegions(page, shown.rows.length ? ".rows .standing" : ".held");
  if (!shown.rows.length) return "";
  const added = Math.max(fresh.rows.filter((id) => !shown.rows.includes(id)).length, fresh.total - shown.total);
  if (added > 0) return `Show ${added} new`;
  return shown.total !== fresh.total || shown.latest !== fresh.latest ? "Show changes" : "";
}

/** @param {HTMLElement} control */
function keepCurrent(control) {
  const status = control.querySelector("[role=status]");
  const [offer, pause] = control.querySelectorAll("button");
  // Not location.href, which may hold the login, and fetch refuses such an address.
  const address = new URL(control.dataset.address ?? "", location.origin + location.pathname) + location.search;
  let paused = false;
  let latest = document;

  /** @param {string} state @param {string} words */
  function show(state, words) {
    control.dataset.state = state;
    if (status && status.textContent !== words) status.textContent = words;
  }

  async function refresh() {
    const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE) });
    if (response.status === 404) return show("lost", "Out of date: this is no longer stored");
    if (!response.ok) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (paused) return;
    if (!getSelection()?.isCollapsed) return show("paused", "Paused while text is selected");
    latest = page;
    updateRegions(page, ".current");
    offer.textContent = document.querySelector(".held") ? holdList(page) : "";
    offer.hidden = !offer.textContent;
    show("live", "Live");
  }

  async function poll() {
    const began = performance.now();
    // A page that has gone stale must say so: its silence would read as good news.
    if (!paused && !document.hidden)
      await refresh().catch(() => show("lost", "Out of date: the monitor does not answer"));
    // A page that is slow to make is asked for less often, to leave the monitor its time.
    setTimeout(poll, Math.min(PATIENCE, Math.max(PERIOD, 10 * (performance.now() - began))));
  }

  offer.addEventListener("click", () => {
    updateRegions(latest, ".held");
    offer.hidden = true;
    document.querySelector(".rows")?.querySelector("a")?.focus({ preventScroll: true });
  });
  pause.addEventListener("click", () => {
    paused = !paused;
    pause.textContent = paused ? "Resume" : "Pause";
    show(paused ? "paused" : "live", paused ? "Paused" : "Live");
  });
  control.hidden = false;
  show("live", "Live");
  setTimeout(poll, PERIOD);
}

for (const control of document.querySelectorAll(".live")) if (control instanceof HTMLElement) keepCurrent(control);
setInterval(age, 10000);
// After Back, a browser shows what was last typed into a form, and not the filters of the list beneath it.
addEventListener("pageshow", () => {
  for (const form of document.forms) if (form.matches(".filters")) form.reset();
});
