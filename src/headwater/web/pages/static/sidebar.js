// The sidebar's folders. Those that the reader unfolded stay so in this browser.

import { all, busy, onClick, one, part, quietly, send } from "./parts.js";

const unfolded = new Set(JSON.parse(localStorage.getItem("unfolded")));
const isWhole = (link) => one(".held:not(:has([data-rest]))", link.parentElement);

async function unfold(link, whole) {
  const current = location.pathname.match(/^\/-\/streams\/(\d+)$/)?.[1] ?? "";
  const list = await part(`${link.href}?current=${current}${whole ? "" : "&short"}`, ".held");
  one(".held", link.parentElement)?.remove();
  link.parentElement.append(list);
  link.ariaExpanded = true;
  showLive();
}

// What is new in live subscriptions costs a request to each source, so this tab keeps the answer for a while.
const LIVE_MS = 180_000;
const justMarked = /[?&](marked=|done=undone)/.test(location.search);
let live = (!justMarked && JSON.parse(sessionStorage.getItem("live"))) || { at: 0, counts: {} };

function showLive() {
  for (const element of all("[data-has-live] [data-count]")) {
    const count = live.counts[element.dataset.count];
    if (count) element.dataset.new = count;
    else delete element.dataset.new;
  }
}

async function renewLive() {
  if (!one("[data-has-live]") || Date.now() - live.at < LIVE_MS) return;
  sessionStorage.removeItem("live");
  const response = await send("/-/read/live");
  if (!response.ok) return;
  live = { at: Date.now(), counts: await response.json() };
  sessionStorage.setItem("live", JSON.stringify(live));
  showLive();
}

onClick("#feeds .unfold", (link) =>
  busy(link, async () => {
    if (link.ariaExpanded === "true") {
      one(".held", link.parentElement).remove();
      link.ariaExpanded = false;
      unfolded.delete(link.pathname);
    } else {
      await unfold(link);
      unfolded.add(link.pathname);
    }
    localStorage.setItem("unfolded", JSON.stringify([...unfolded]));
  }),
);

onClick("#feeds [data-rest]", (rest) => {
  const link = one(".unfold", rest.closest(".held").parentElement);
  busy(rest, () => unfold(link, true).then(() => link.focus({ preventScroll: true })));
});

// Finding a subscription needs all of them, and the first folder holds all that are followed.
one("#feeds input")?.addEventListener("input", ({ target, isTrusted }) => {
  const link = one("#feeds .unfold");
  if (!isTrusted || !link || isWhole(link)) return;
  busy(link, () => unfold(link, true).then(() => target.dispatchEvent(new Event("input", { bubbles: true }))));
});

function showCurrent() {
  const [side, current] = [one("#side"), one("#feeds [aria-current]")];
  const top = current?.getBoundingClientRect().top;
  if (top > innerHeight - 120) side.scrollTop += top - innerHeight / 2;
}

const remembered = all("#feeds .unfold").filter((link) => unfolded.has(link.pathname) && link.ariaExpanded === "false");
showCurrent();
showLive();
quietly(renewLive);
one("#side")?.addEventListener("toggle", showCurrent);
Promise.all(remembered.map((link) => quietly(() => unfold(link)))).then(showCurrent);
