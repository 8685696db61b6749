// Keeps a list current by fetching its page again. Everything else works without scripts.
"use strict";

const PERIOD = 3000;
const PATIENCE = 15000;
const REGIONS = ["notices", "latest", "live"];

function replace(region, fresh) {
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  const opened = [...region.querySelectorAll("details[open][id]")].map((details) => details.id);
  region.replaceChildren(...fresh.childNodes);
  opened.forEach((id) => document.getElementById(id)?.setAttribute("open", ""));
  if (focused) {
    const same = (each) => (focused.href ? each.href === focused.href : each.textContent === focused.textContent);
    [...region.querySelectorAll(focused.tagName)].find(same)?.focus({ preventScroll: true });
  }
}

function keepCurrent(control) {
  const status = control.querySelector("[role=status]");
  const button = control.querySelector("button");
  const served = new Map(REGIONS.map((id) => [id, document.getElementById(id)?.innerHTML]));
  let paused = false;

  function show(state, words) {
    control.dataset.state = state;
    if (status.textContent !== words) status.textContent = words;
  }

  async function refresh() {
    // Not location.href, which may hold the login, and fetch refuses such an address.
    const address = location.origin + location.pathname + location.search;
    const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE) });
    if (!response.ok) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (paused) return;
    if (!getSelection().isCollapsed) return show("paused", "Paused while text is selected");
    for (const id of REGIONS) {
      const fresh = page.getElementById(id);
      if (fresh && fresh.innerHTML !== served.get(id)) {
        served.set(id, fresh.innerHTML);
        replace(document.getElementById(id), fresh);
      }
    }
    show("live", "Live");
  }

  async function poll() {
    // A page that has gone stale must say so: its silence would read as good news.
    if (!paused && !document.hidden) await refresh().catch(() => show("lost", "Out of date: the monitor does not answer"));
    setTimeout(poll, PERIOD);
  }

  button.addEventListener("click", () => {
    paused = !paused;
    button.textContent = paused ? "Resume" : "Pause";
    show(paused ? "paused" : "live", paused ? "Paused" : "Live");
  });
  control.hidden = false;
  show("live", "Live");
  setTimeout(poll, PERIOD);
}

document.querySelectorAll(".live").forEach(keepCurrent);
