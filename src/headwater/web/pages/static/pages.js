// Every page works without the scripts. They save page loads, keep the reader's place, and add the keys.

import { renewCounts } from "./entries.js";
import { all, ask, busy, complaint, inUse, one, part, quietly, replace, sleep, without } from "./parts.js";
import { checkNew } from "./scrolling.js";
import "./keys.js";
import "./sidebar.js";

// A region with data-live is read again until the server sends it without.
async function followLive() {
  for (;;) {
    await sleep(1);
    for (const region of all("[data-live]")) if (!inUse(region)) await quietly(() => renew(region));
  }
}

async function renew(region) {
  const next = await part(region.dataset.live, `#${region.id}`);
  if (!region.isConnected || inUse(region)) return;
  if (!next.dataset.live && !one(".entry", next)) one("#spoken").textContent = next.textContent.slice(0, 600);
  if (next.outerHTML !== region.outerHTML) replace(region, next);
  if (next.id === "import" && !next.dataset.live) await renewCounts();
  if (next.id === "status") await checkNew(true, !next.dataset.live);
}

document.addEventListener("click", (event) => {
  if (!event.target.closest(".menu")) one(".menu[open]")?.removeAttribute("open");
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  const link = event.target.closest("a, button");
  const entry = link?.closest(".entry");
  if (!link) return;
  if (link.dataset.confirm && !confirm(link.dataset.confirm)) {
    event.preventDefault();
  } else if (link.matches("[data-panel]")) {
    event.preventDefault();
    const panel = one(".panel", entry ?? document);
    const again = panel.dataset.shows === link.href && panel.children.length;
    panel.dataset.shows = link.href;
    if (again) return panel.replaceChildren();
    busy(link, async () => {
      panel.replaceChildren(await part(link.href, "[data-panel-content]"));
      one("textarea, select, input:not([type=hidden]), button", panel)?.focus();
    });
  } else if (link.dataset.check) {
    for (const box of all(`${link.dataset.check} li:not([hidden]) input`)) box.checked = link.value === "on";
  }
});

// Forms

// A form with data-swap is answered in place: the element that it names is replaced by its twin in the reply.
document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  const selector = form.dataset.swap;
  if (!selector || submitter?.hasAttribute("data-leave")) return;
  event.preventDefault();
  busy(form, async () => {
    const body = new URLSearchParams(new FormData(form, submitter));
    const { response, html } = await ask(form.getAttribute("action"), { method: "POST", body });
    const next = one(selector, html);
    // After a failure, only an element that shows the cause is the twin. Any other belongs to another entry.
    if (!next || !(response.ok || one("#problem", next))) throw complaint(html);
    replace(form.closest(selector), next);
    if (["status", "teach"].includes(next.id)) await checkNew(true, next.id === "teach");
  });
});

document.addEventListener("input", ({ target }) => {
  if (target.dataset.narrow) {
    const words = target.value.toLowerCase();
    for (const row of all(`${target.dataset.narrow} li`)) row.hidden = !row.textContent.toLowerCase().includes(words);
  }
  if ("likeliest" in target.dataset) showLikeliest(target);
  if (target.type === "range") one(`output[for=${target.id}]`).value = target.value;
});

document.addEventListener("focusin", ({ target }) => {
  if (target.matches("input[readonly]")) target.select();
});
document.addEventListener("error", ({ target }) => target.matches?.(".thumb") && target.remove(), true);
document.addEventListener("pointerover", ({ target }) => {
  if (target.matches("time")) target.title = new Date(target.dateTime).toLocaleString();
});

const zone = one("input[data-local-zone]");
if (zone) zone.value = Intl.DateTimeFormat().resolvedOptions().timeZone;

// A message about what was just done should not come back with a reload.
if (/[?&](done|marked)=/.test(location.search)) history.replaceState(history.state, "", without("done", "marked", "undo"));

followLive();

// Each pause in typing a sentence shows what it would find.
async function showLikeliest(box) {
  const prompt = box.value;
  await sleep(0.25);
  if (prompt !== box.value) return;
  const found = await quietly(() => part(`/-/likeliest?${new URLSearchParams({ prompt })}`, "#likeliest"));
  if (found && prompt === box.value) one("#likeliest").replaceWith(found);
}
