// The endless list: more entries, new entries, and the reader's place in it.

import { foldedInto, markPassed, open, renewCounts, select } from "./entries.js";
import { all, busy, inUse, onClick, one, part, quietly, say, sleep, topEdge } from "./parts.js";

const NEXT = "#more a[rel=next]";

function withQuery(address, query) {
  const url = new URL(address, location);
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
  return url.href;
}

// Each batch knows the address that gives it again. A first page alone would give what has arrived since.
function label(timeline, address) {
  const { view, cursor, first } = timeline.dataset;
  one(".batch", timeline).dataset.address = first === undefined ? address : withQuery(view, { again: cursor });
  return timeline;
}

const load = async (address, kept) => label(await part(withQuery(address, { kept }), "#timeline"), address);

function show(timeline) {
  one("#timeline").replaceWith(timeline);
  one("#fresh")?.replaceChildren();
  // "Mark all read" must not reach past the entries that this list can hold.
  if (one("#mark-all")) one("#mark-all").elements.cursor.value = timeline.dataset.cursor;
}

function append(next) {
  const shown = new Set(all("[data-once]").map((element) => element.dataset.once));
  for (const repeat of all("[data-once]", next)) if (shown.has(repeat.dataset.once)) repeat.remove();
  for (const notes of all(".notes", next)) {
    if (!one("li", notes)) notes.remove();
    // Its own line counts the notes that were just taken out.
    else if (shown.size) one("summary", notes)?.replaceChildren("More are missing or behind");
  }
  // A page that is loaded again reaches into the next, if some of it was read elsewhere.
  for (const entry of all(".entry[id]", next)) one(`#${entry.id}:not([data-folded-into])`)?.remove();
  // Once a story's first entry is read, the server would show the second in its place.
  for (const id of all(".entry:has([data-story])").flatMap(foldedInto)) one(`#e${id}`, next)?.remove();
  one("#more").replaceWith(...next.children);
  // An empty batch would hold room open for entries that it does not have.
  for (const batch of all("#timeline .batch:not(:has(.entry))")) batch.remove();
}

// More entries

const nearEnd = new IntersectionObserver((seen) => seen.some((s) => s.isIntersecting) && loadMore(), {
  rootMargin: "1500px",
});

function watchEnd() {
  nearEnd.disconnect();
  const link = one(NEXT);
  // A new observation reports at once if the end is still near, so empty pages are passed.
  if (link) sleep(link.dataset.wait ?? 0).then(() => link.isConnected && nearEnd.observe(link));
}

// An entry may have joined a story after the story's first entry was shown. No fold here has it then.
async function addStrays(next) {
  const folded = new Set([document, next].flatMap((root) => all(".entry:has([data-story])", root)).flatMap(foldedInto));
  const strays = next.dataset.foldedAway?.split(" ").filter((id) => !folded.has(id) && !one(`#e${id}`));
  if (!strays?.length) return;
  one(".batch", next).append(...all(".entry", await part(`/-/story?items=${strays.join("+")}`, "#timeline")));
}

let loading;
export function loadMore() {
  const link = one(NEXT);
  if (!link) return;
  loading ??= busy(link, async () => {
    const next = await load(link.href);
    await addStrays(next);
    if (!link.isConnected) return;
    const hadFocus = document.activeElement === link;
    const entries = all(".entry", next);
    append(next);
    if (hadFocus) (entries.find((entry) => entry.isConnected) ?? one("#more a"))?.focus({ preventScroll: true });
    watchEnd();
  }).finally(() => (loading = null));
  return loading;
}

// New entries

// With `changed`, entries may also have gone, so the list is read again even if none is new.
export async function checkNew(inPlace, changed) {
  const timeline = one("#timeline[data-cursor]");
  if (!timeline || restoring) return;
  const { view, cursor, first, checking } = timeline.dataset;
  const fresh = await part(withQuery(view, { count: cursor }), "#fresh");
  const isIdle = !one(".entry", timeline) || (inPlace && scrollY < 200 && !inUse(timeline));
  const checked = checking !== undefined && fresh.dataset.checking === undefined;
  const reloads = first !== undefined && isIdle && (fresh.children.length || checked || changed);
  // That count was made for the entries that the page was opened with.
  if (reloads || changed) one("#since-visit")?.remove();
  if (reloads) {
    show(await load(view));
    watchEnd();
  } else if (fresh.textContent !== one("#fresh").textContent) {
    one("#fresh").replaceChildren(...fresh.children);
  }
  await renewCounts();
}

// The reader's place lives in the history's entry, so each tab has its own, and a link starts at the top.

let restoring = false;

// The entry that the reader is at: the selected one if it is in sight, or else the first that is.
export function entryInSight() {
  const reached = (element) => element.getBoundingClientRect().bottom > topEdge() + 1;
  const current = one(".entry.current");
  if (current && reached(current) && current.getBoundingClientRect().top < innerHeight) return current;
  return all(".entry", all(".batch").find(reached)).find(reached);
}

function placeNow() {
  const inSight = entryInSight() ?? all("#timeline .entry").at(-1);
  const entry = document.getElementById(inSight?.dataset.foldedInto) ?? inSight;
  if (!entry?.id || !entry.closest("#timeline")) return null;
  const batches = all("#timeline .batch[data-address]");
  const kept = (batch) => all(`.entry[id^=e]:is(.read, #${entry.id}):not([data-folded-into])`, batch);
  return {
    batches: batches
      .slice(0, batches.indexOf(entry.closest(".batch")) + 3)
      .map((batch) => [batch.dataset.address, kept(batch).map(({ id }) => id.slice(1)).join(" ")]),
    id: entry.id,
    top: entry.getBoundingClientRect().top,
    open: entry.matches(".open"),
    current: entry.matches(".current"),
    atStart: scrollY < 50 && !entry.matches(".open"),
  };
}

function keepPlace() {
  if (restoring || !one("#timeline")) return;
  const place = placeNow();
  history.scrollRestoration = place ? "manual" : "auto";
  // Safari limits how often a page may do this.
  if (JSON.stringify(place) !== JSON.stringify(history.state?.place ?? null)) history.replaceState({ place }, "");
}

async function restore(place) {
  const [first, ...rest] = await Promise.all(place.batches.map(([address, kept]) => load(address, kept)));
  show(first);
  rest.forEach(append);
  const entry = document.getElementById(place.id);
  if (!entry) return all("#timeline .batch").at(-3)?.scrollIntoView();
  if (place.open) await open(entry).catch(() => {});
  if (place.current) select(entry), entry.focus({ preventScroll: true });
  // Batches get their true height only once they are near, which takes the browser a few frames.
  for (let frame = 0; frame < 4 && !place.atStart; frame++) {
    scrollBy(0, entry.getBoundingClientRect().top - place.top);
    await new Promise(requestAnimationFrame);
  }
}

async function start() {
  const timeline = one("#timeline:has(.batch)");
  if (!timeline) return;
  label(timeline, location.href);
  const beforeSignIn = JSON.parse(sessionStorage.getItem("place"));
  sessionStorage.removeItem("place");
  const place = beforeSignIn?.address === location.href ? beforeSignIn.place : history.state?.place;
  // Whoever reloads at the top wants what is new.
  const wantsNew = place?.atStart && performance.getEntriesByType("navigation")[0]?.type !== "back_forward";
  if (place?.batches.length && !wantsNew) {
    restoring = true;
    timeline.ariaBusy = "true";
    await restore(place).catch((error) => say(`Your place could not be found. ${error.message}`));
    timeline.ariaBusy = "false";
    restoring = false;
    quietly(checkNew);
  }
  watchEnd();
  while (one("#timeline[data-checking]")) await sleep(2).then(() => quietly(checkNew));
}

let settling;
function settle() {
  clearTimeout(settling);
  settling = setTimeout(() => restoring || (markPassed(), keepPlace()), 200);
}

onClick(NEXT, loadMore);
addEventListener("scroll", settle, { passive: true });
document.addEventListener("entrychange", keepPlace);
addEventListener("pageshow", ({ persisted }) => persisted && quietly(checkNew));
// A link may be followed before the scroll has settled.
document.addEventListener("click", ({ target }) => target.closest("a") && keepPlace());
document.addEventListener("visibilitychange", () => quietly(checkNew));
document.addEventListener("signedout", () => {
  const link = Object.assign(document.createElement("a"), { className: "button primary", textContent: "Sign in again" });
  link.href = withQuery("/-/sign-in", { next: location.pathname + location.search });
  link.onclick = () => sessionStorage.setItem("place", JSON.stringify({ address: location.href, place: placeNow() }));
  (one("#fresh") ?? one("#more"))?.replaceChildren(link);
});
setInterval(() => quietly(checkNew), 60_000);
start();
