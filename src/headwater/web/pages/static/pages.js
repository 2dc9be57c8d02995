// Every page works without this file. It saves page loads, and adds the keys.

const one = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

// This page's address, less one parameter.
function without(name) {
  const url = new URL(location.pathname + location.search, location);
  url.searchParams.delete(name);
  return url;
}

let toastTimer;
function say(message) {
  one("#toast").textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (one("#toast").textContent = ""), 6000);
}

function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

async function ask(address, options) {
  const url = new URL(address, location);
  url.searchParams.set("part", "1");
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server did not answer.");
  });
  return { response, html: parse(await response.text()) };
}

const complaint = (html) => new Error(one("#problem", html)?.textContent ?? "That did not work. Reload the page.");

// The part of the page at `address` that `selector` names, or an error in the server's words.
async function part(address, selector) {
  const { response, html } = await ask(address);
  if (!response.ok || !one(selector, html)) throw complaint(html);
  return one(selector, html);
}

async function busy(element, work) {
  if (element.ariaBusy === "true") return;
  element.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    say(error.message);
  } finally {
    element.ariaBusy = "false";
  }
}

// Scrolling

const nearEnd = new IntersectionObserver((seen) => seen.some((s) => s.isIntersecting) && loadMore(), {
  rootMargin: "1500px",
});

function watchEnd() {
  nearEnd.disconnect();
  const link = one("#more a[rel=next]");
  // A new observation reports at once if the end is still near, so empty pages are passed.
  if (link) sleep(link.dataset.wait ?? 0).then(() => link.isConnected && nearEnd.observe(link));
}

let loading;
function loadMore() {
  const link = one("#more a[rel=next]");
  if (!link) return;
  loading ??= busy(link, async () => {
    const next = await part(link.href, "#timeline");
    if (!link.isConnected) return;
    const shown = new Set(all("[data-once]").map((element) => element.dataset.once));
    for (const repeat of all("[data-once]", next)) if (shown.has(repeat.dataset.once)) repeat.remove();
    for (const notes of all(".notes", next)) {
      if (!one("li", notes)) notes.remove();
      // Its own line counts the notes that were just taken out.
      else if (shown.size) one("summary", notes)?.replaceChildren("More streams are missing or behind");
    }
    // An empty batch would hold room open for entries that it does not have.
    if (!one(".entry", next)) one(".batch", next).remove();
    const hadFocus = document.activeElement === link;
    const first = one(".entry", next);
    one("#more").replaceWith(...next.children);
    if (hadFocus) (first ?? one("#more a"))?.focus({ preventScroll: true });
    watchEnd();
  }).finally(() => (loading = null));
  return loading;
}

// New entries

// Whether replacing it would take away something that the reader is reading, typing or hearing.
const inUse = (element) =>
  one(".entry.open, .entry.current, .warning[open], .panel > *", element) ||
  all("audio, video", element).some((audio) => !audio.paused || audio.currentTime);

// With `changed`, entries may also have gone, so the list is read again even if none is new.
async function checkNew(inPlace, changed) {
  const timeline = one("#timeline[data-newer]");
  if (!timeline) return;
  const fresh = await part(timeline.dataset.newer, "#fresh");
  const empty = !one(".entry", timeline);
  if ((changed || fresh.children.length) && (empty || (inPlace && scrollY < 200 && !inUse(timeline)))) {
    timeline.replaceWith(await part(location.pathname, "#timeline"));
    watchEnd();
  } else if (fresh.textContent !== one("#fresh").textContent) {
    one("#fresh").replaceChildren(...fresh.children);
  }
}

const quietly = (work) => (document.hidden ? null : work().catch(() => {}));
setInterval(() => quietly(checkNew), 60_000);
document.addEventListener("visibilitychange", () => quietly(checkNew));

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
  if (next.id === "status") await checkNew(true, !next.dataset.live);
}

// Replaces an element, keeping focus, open folds and scrolled lists as the reader left them.
function replace(old, next) {
  const focused = old.contains(document.activeElement) ? document.activeElement : null;
  const kept = all("[id]", old).map((element) => [element.id, element.open, element.scrollTop]);
  old.replaceWith(next);
  for (const [id, open, top] of kept) {
    const element = document.getElementById(id);
    if (element && open) element.open = true;
    if (element && top) element.scrollTop = top;
  }
  const same = (other) => (focused.id ? other.id === focused.id : other.value === focused.value);
  const twin = focused && all(focused.localName, next).find(same);
  (one("[autofocus]", next) ?? twin)?.focus({ preventScroll: !one("[autofocus]", next) });
}

// Entries

function select(entry) {
  one(".entry.current")?.classList.remove("current");
  entry.classList.add("current");
}

function toggle(entry) {
  select(entry);
  const link = one("a[data-open]", entry);
  return busy(link, async () => {
    if (!one(".full", entry)) one(".teaser", entry).after(await part(link.href, ".full"));
    one(".warning", entry)?.setAttribute("open", "");
    link.ariaExpanded = entry.classList.toggle("open");
    if (entry.getBoundingClientRect().top < 0) entry.scrollIntoView();
  });
}

async function move(step) {
  const entries = () => all(".entry");
  const reached = (element) => element.getBoundingClientRect().bottom > 80;
  const current = one(".entry.current");
  const box = current?.getBoundingClientRect();
  const inView = box && box.bottom > 0 && box.top < innerHeight;
  if (inView && step > 0 && current === entries().at(-1)) await loadMore();
  const next = inView
    ? entries()[entries().indexOf(current) + step]
    : all(".entry", all(".batch").find(reached)).find(reached);
  if (!next) return;
  select(next);
  next.focus({ preventScroll: true });
  next.scrollIntoView();
}

const press = (selector) => () => one(`.entry.current ${selector}`)?.click();
const keys = {
  j: () => move(1),
  k: () => move(-1),
  o: press("a[data-open]"),
  v: press("a[data-original]"),
  s: press("button[data-clip]"),
  a: press("a[data-ask]"),
  r: () => location.assign(without("cursor")),
  "/": () => {
    const box = one("main input[name=q]") ?? one("#search");
    if (box?.checkVisibility()) box.select(), box.focus();
    else location.assign("/-/search");
  },
  "?": () => one("#keys")?.togglePopover(),
};

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (key === "Enter" && target.matches("[data-enter], [data-narrow]")) {
    event.preventDefault();
    if (target.dataset.enter) one(target.dataset.enter).click();
    else one(`${target.dataset.narrow} li:not([hidden]) a`)?.click();
  } else if (keys[key] && !target.matches("input, textarea, select")) {
    event.preventDefault();
    keys[key]();
  }
});

document.addEventListener("click", (event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  const link = event.target.closest("a, button");
  const entry = link?.closest(".entry");
  if (!link) return;
  if (link.dataset.confirm && !confirm(link.dataset.confirm)) {
    event.preventDefault();
  } else if (link.matches("#more a[rel=next]")) {
    event.preventDefault();
    loadMore();
  } else if (entry && link.matches("[data-open]")) {
    event.preventDefault();
    toggle(entry);
  } else if (link.matches("[data-panel]")) {
    event.preventDefault();
    const panel = one(".panel", entry ?? document);
    const again = panel.dataset.shows === link.href && panel.children.length;
    panel.dataset.shows = link.href;
    if (again) return panel.replaceChildren();
    busy(link, async () => {
      panel.replaceChildren(await part(link.href, "[data-panel-content]"));
      one("textarea, select, input:not([type=hidden])", panel)?.focus();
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
  // The keys act on the entry that holds the focus, however it got there.
  if (target.closest(".entry:not(.article)")) select(target.closest(".entry"));
});
document.addEventListener("error", ({ target }) => target.matches?.(".thumb") && target.remove(), true);
document.addEventListener("pointerover", ({ target }) => {
  if (target.matches("time")) target.title = new Date(target.dateTime).toLocaleString();
});

const zone = one("input[data-local-zone]");
if (zone) zone.value = Intl.DateTimeFormat().resolvedOptions().timeZone;

// A message about what was just done should not come back with a reload.
if (new URL(location).searchParams.has("done")) history.replaceState(null, "", without("done"));

const open = one("#feeds [aria-current]");
if (open) one("#feeds").scrollTop = open.offsetTop - innerHeight / 2;
watchEnd();
followLive();

// Each pause in typing a sentence shows what it would find.
async function showLikeliest(box) {
  const prompt = box.value;
  await sleep(0.25);
  if (prompt !== box.value) return;
  const found = await quietly(() => part(`/-/likeliest?${new URLSearchParams({ prompt })}`, "#likeliest"));
  if (found && prompt === box.value) one("#likeliest").replaceWith(found);
}
