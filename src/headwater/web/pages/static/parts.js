// What the other scripts share: asking for a part of a page, and putting it in place.

export const one = (selector, root = document) => root.querySelector(selector);
export const all = (selector, root = document) => [...root.querySelectorAll(selector)];
export const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

// This page's address, less some parameters.
export function without(...names) {
  const url = new URL(location.pathname + location.search, location);
  for (const name of names) url.searchParams.delete(name);
  return url;
}

let toastTimer;
export function say(message) {
  one("#toast").textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (one("#toast").textContent = ""), 6000);
}

export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

export async function send(address, options) {
  const url = new URL(address, location);
  url.searchParams.set("part", "1");
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server did not answer.");
  });
  if (response.status !== 401) return response;
  document.dispatchEvent(new Event("signedout"));
  throw new Error("You are signed out. Sign in again to go on.");
}

export async function ask(address, options) {
  const response = await send(address, options);
  return { response, html: parse(await response.text()) };
}

export const complaint = (html) => new Error(one("#problem", html)?.textContent ?? "That did not work. Reload the page.");

// The part of the page at `address` that `selector` names, or an error in the server's words.
export async function part(address, selector) {
  const { response, html } = await ask(address);
  if (!response.ok || !one(selector, html)) throw complaint(html);
  return one(selector, html);
}

export async function busy(element, work) {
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

export const quietly = (work) => (document.hidden ? null : work().catch(() => {}));

// Whether replacing it would take away something that the reader is reading, typing or hearing.
export const inUse = (element) =>
  one(".entry.open, .entry.current, .warning[open], .panel > *", element) ||
  all("audio, video", element).some((audio) => !audio.paused || audio.currentTime);

// Replaces an element, keeping focus, open folds and scrolled lists as the reader left them.
export function replace(old, next) {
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
  // Where the control is gone, as after fetching an article, what took its place gets the focus.
  if (focused && !twin) next.tabIndex = -1;
  (one("[autofocus]", next) ?? twin ?? (focused && next))?.focus({ preventScroll: !one("[autofocus]", next) });
}

// Handles a plain click on what `selector` names. One with a modifier key still opens a tab.
export function onClick(selector, handle) {
  document.addEventListener("click", (event) => {
    const target = event.target.closest(selector);
    if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    handle(target);
  });
}

// Where the page begins below the bar that a phone shows.
export const topEdge = () => parseFloat(getComputedStyle(document.documentElement).scrollPaddingTop);
