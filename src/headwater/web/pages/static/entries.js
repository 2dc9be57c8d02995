// One entry: selecting it, opening it, marking it read, and unfolding its story.

import { all, busy, complaint, onClick, one, parse, part, say, send, topEdge } from "./parts.js";

const MARK = "button[form=marking]";
const entryOf = (id) => document.getElementById(`e${id}`);
const changed = () => document.dispatchEvent(new Event("entrychange"));

export function select(entry) {
  one(".entry.current")?.classList.remove("current");
  entry.classList.add("current");
}

export async function open(entry) {
  const link = one("a[data-open]", entry);
  if (!one(".full", entry)) one(".teaser", entry).after(await part(link.href, ".full"));
  one(".warning", entry)?.setAttribute("open", "");
  entry.classList.add("open");
  link.ariaExpanded = true;
}

export function toggle(entry) {
  select(entry);
  const link = one("a[data-open]", entry);
  return busy(link, async () => {
    if (entry.matches(".open")) link.ariaExpanded = entry.classList.toggle("open");
    else await open(entry).then(() => opened(entry));
    if (entry.getBoundingClientRect().top < 0) entry.scrollIntoView();
    changed();
  });
}

const opened = (entry) => one("main[data-read-on-opening]") && entry.matches(":not(.read)") && mark([entry], true);

// Read state

function showCounts(counts) {
  for (const element of all("[data-count]")) element.textContent = counts[element.dataset.count] ?? "";
}

async function countsOf(response) {
  if (!response.ok) throw complaint(parse(await response.text()));
  return response.json();
}

export const renewCounts = async () => showCounts(await countsOf(await send("/-/unread")));

function show(ids, read) {
  for (const entry of ids.map(entryOf).filter(Boolean)) {
    entry.classList.toggle("read", read);
    Object.assign(one(MARK, entry), { name: read ? "unread" : "read", textContent: read ? "Mark unread" : "Mark read" });
  }
}

// Requests go one after another, so that the last press wins.
let sending = Promise.resolve();

function mark(entries, read) {
  const ids = entries.flatMap((entry) => one(MARK, entry)?.value.split(" ") ?? []);
  if (!ids.length) return;
  const body = new URLSearchParams(new FormData(one("#marking")));
  body.set(read ? "read" : "unread", ids.join(" "));
  body.delete("back");
  show(ids, read);
  sending = sending
    .then(async () => showCounts(await countsOf(await send("/-/read", { method: "POST", body, keepalive: true }))))
    .catch((error) => {
      show(ids, !read);
      say(`Not marked. ${error.message}`);
    });
}

export function markPassed() {
  const passed = [];
  // What the reader marked unread by hand stays so.
  for (const entry of all("[data-read-on-scrolling] .entry:not(.read, [data-by-hand])")) {
    if (entry.getBoundingClientRect().bottom > topEdge() + 1) break;
    passed.push(entry);
  }
  mark(passed, true);
}

// Stories

export const foldedInto = (entry) => {
  const link = one("a[data-story]", entry);
  return link ? new URL(link.href, location).searchParams.get("items").split(" ") : [];
};

function unfold(link) {
  const entry = link.closest(".entry");
  return busy(link, async () => {
    const rest = all(`[data-folded-into=${entry.id}]`);
    if (rest.length) {
      for (const other of rest) other.remove();
    } else {
      const others = all(".entry", await part(link.href, "#timeline"));
      for (const other of others) other.dataset.foldedInto = entry.id;
      entry.after(...others);
    }
    link.ariaExpanded = !rest.length;
  });
}

onClick(".entry a[data-open]", (link) => toggle(link.closest(".entry")));
onClick(".entry a[data-story]", unfold);
onClick(MARK, (button) => {
  const entry = button.closest(".entry");
  entry.dataset.byHand = "";
  mark([entry], button.name === "read");
  changed();
});
for (const name of ["click", "auxclick"]) {
  document.addEventListener(name, ({ target, button }) => {
    if (button < 2 && target.closest(".entry a[data-original]")) opened(target.closest(".entry"));
  });
}
// The keys act on the entry that holds the focus, however it got there.
document.addEventListener("focusin", ({ target }) => {
  if (target.closest(".entry:not(.article)")) select(target.closest(".entry"));
});
// A digest is open from the start.
all(".entry.open:not(.article)").forEach(opened);
