// The keys. A control with data-key is pressed by that key.

import { select, toggle } from "./entries.js";
import { all, one, without } from "./parts.js";
import { entryInSight, loadMore } from "./scrolling.js";

async function move(step) {
  const from = entryInSight();
  const wasThere = from?.matches(".current");
  // What a closed fold holds is passed over.
  const entries = () => all(".entry:not(details:not([open]) *)");
  if (wasThere && step > 0 && from === entries().at(-1)) await loadMore();
  const next = wasThere ? entries()[entries().indexOf(from) + step] : from;
  if (!next) return;
  // Whoever reads one entry after another gets each one open.
  const reading = wasThere && from.matches(".open:has(a[data-open])");
  if (reading) await toggle(from);
  select(next);
  next.focus({ preventScroll: true });
  next.scrollIntoView({ block: next.closest(".compact") && !reading ? "nearest" : "start" });
  if (reading && next.matches(":not(.open):has(a[data-open])")) await toggle(next);
}

function toNextUnread(step) {
  const links = all("#feeds li:not([hidden]) > a:is([aria-current], :has([data-count]:not(:empty), [data-new]))");
  const here = links.findIndex((link) => link.matches("[aria-current]"));
  links.at(here < 0 ? Math.min(step, 0) : (here + step) % links.length)?.click();
}

const press = (selector) => () => one(`.entry:is(.current, .article) ${selector}`)?.click();
const keys = {
  j: () => move(1),
  k: () => move(-1),
  J: () => toNextUnread(1),
  K: () => toNextUnread(-1),
  o: press("a[data-open]"),
  v: press("a[data-original]"),
  m: press("button:is([form=marking], [form=position])"),
  x: press("a[data-story]"),
  s: press("button[data-clip]"),
  a: press("a[data-ask]"),
  d: () => {
    one(".menu:has(#date)")?.setAttribute("open", "");
    one(".menu #date")?.focus();
  },
  r: () => location.assign(without("cursor", "after")),
  "/": () => {
    const box = one("main input[name=q]") ?? one("#search");
    if (box?.checkVisibility()) box.select(), box.focus();
    else location.assign("/-/search");
  },
  "?": () => one("#keys")?.togglePopover(),
};

function leave(target) {
  one(".menu[open]")?.removeAttribute("open");
  if (target.matches("input, textarea, select, .menu *")) {
    (one(".entry.current") ?? one("main")).focus({ preventScroll: true });
  }
}

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const control = one(`[data-key="${CSS.escape(key)}"]`);
  if (key === "Escape") {
    leave(target);
  } else if (key === "Enter" && target.matches("[data-enter], [data-narrow]")) {
    event.preventDefault();
    if (target.dataset.enter) one(target.dataset.enter).click();
    else one(`${target.dataset.narrow} li:not([hidden], :has(li:not([hidden]))) a:not(.unfold)`)?.click();
  } else if ((control || keys[key]) && !target.matches("input, textarea, select")) {
    event.preventDefault();
    if (control) control.click();
    else keys[key]();
  }
});
