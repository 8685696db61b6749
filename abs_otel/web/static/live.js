// Keeps a page current by fetching it again. Everything else works without scripts.
"use strict";

const PERIOD = 3000;
const PATIENCE = 15000;
const UNITS = [[86400, "d"], [3600, "h"], [60, "min"]];
// The monitor's clock, since this machine's may be wrong.
const skew = Number(document.body.dataset.now) * 1000 - Date.now();

function age() {
  for (const time of document.querySelectorAll("time.ago")) {
    const seconds = (Date.now() + skew - Date.parse(time.dateTime)) / 1000;
    const [size, unit] = UNITS.find(([size]) => seconds >= size) ?? [];
    const words = size ? `${Math.floor(seconds / size)} ${unit} ago` : "just now";
    if (time.textContent !== words) time.textContent = words;
  }
}

function isBeingFilledIn(node) {
  const isChanged = (field) => field.value !== field.defaultValue;
  return node.tagName === "FORM" && (node.contains(document.activeElement) || [...node.querySelectorAll("textarea, input")].some(isChanged));
}

// Changes only what differs, so that focus, scrolling and open details stay as they are.
function update(node, fresh) {
  if (node.isEqualNode(fresh) || isBeingFilledIn(node)) return;
  if (node.nodeName !== fresh.nodeName || node.nodeType !== Node.ELEMENT_NODE) return node.replaceWith(fresh);
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    if (fresh.hasAttribute(name)) node.setAttribute(name, fresh.getAttribute(name));
    else node.removeAttribute(name);
  }
  const [old, next] = [[...node.childNodes], [...fresh.childNodes]];
  old.forEach((child, at) => (next[at] ? update(child, next[at]) : child.remove()));
  node.append(...next.slice(old.length));
}

function updateRegions(page, selector) {
  for (const region of document.querySelectorAll(selector)) {
    const fresh = page.getElementById(region.id);
    if (fresh) update(region, fresh.cloneNode(true));
  }
  age();
}

// Rows stay where they are and only their badges change. Returns the words of an offer to show the rest, if any.
function holdList(page) {
  const [rows, fresh] = [document, page].map((each) => [...each.querySelectorAll(".rows > li")].map((row) => row.id));
  if (!rows.length) return updateRegions(page, ".held");
  updateRegions(page, ".rows .standing");
  const [list, latest] = ["list", "latest"].map((id) => [document, page].map((each) => each.getElementById(id)?.dataset.mark));
  const added = Math.max(fresh.filter((id) => !rows.includes(id)).length, list[1] - list[0]);
  if (added > 0) return `Show ${added} new`;
  return list[0] !== list[1] || latest[0] !== latest[1] ? "Show changes" : undefined;
}

function keepCurrent(control) {
  const status = control.querySelector("[role=status]");
  const [offer, pause] = control.querySelectorAll("button");
  let paused = false;
  let latest;

  function show(state, words) {
    control.dataset.state = state;
    if (status.textContent !== words) status.textContent = words;
  }

  async function refresh() {
    // Not location.href, which may hold the login, and fetch refuses such an address.
    const address = location.origin + (control.dataset.address ? new URL(control.dataset.address, location).pathname : location.pathname);
    const response = await fetch(address + location.search, { signal: AbortSignal.timeout(PATIENCE) });
    if (response.status === 404) return show("lost", "Out of date: this is no longer stored");
    if (!response.ok) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (paused) return;
    if (!getSelection().isCollapsed) return show("paused", "Paused while text is selected");
    updateRegions((latest = page), ".current");
    const words = document.querySelector(".held") && holdList(page);
    offer.textContent = words || "";
    offer.hidden = !words;
    show("live", "Live");
  }

  async function poll() {
    const began = performance.now();
    // A page that has gone stale must say so: its silence would read as good news.
    if (!paused && !document.hidden) await refresh().catch(() => show("lost", "Out of date: the monitor does not answer"));
    // A page that is slow to make is asked for less often, to leave the monitor its time.
    setTimeout(poll, Math.min(PATIENCE, Math.max(PERIOD, 10 * (performance.now() - began))));
  }

  offer.addEventListener("click", () => {
    updateRegions(latest, ".held");
    offer.hidden = true;
    document.querySelector(".rows .name")?.focus({ preventScroll: true });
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

document.querySelectorAll(".live").forEach(keepCurrent);
setInterval(age, 10000);
// After Back, a browser shows what was last typed into a form, and not the filters of the list beneath it.
addEventListener("pageshow", () => document.querySelectorAll("form.filters").forEach((form) => form.reset()));
