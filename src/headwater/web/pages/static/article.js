// Inside an article: posters that open in place, footnotes, and players that remember their position.

const listen = (name, handle) => document.addEventListener(name, handle, true);

function openFrame(poster) {
  const frame = document.createElement("iframe");
  frame.sandbox = "allow-scripts allow-same-origin allow-popups allow-presentation";
  frame.allow = "autoplay; fullscreen; picture-in-picture; encrypted-media";
  // YouTube refuses to play for a page that does not name its site. No other host is told.
  const named = poster.dataset.frame.startsWith("https://www.youtube-nocookie.com/");
  frame.referrerPolicy = named ? "strict-origin" : "no-referrer";
  frame.title = poster.textContent;
  frame.src = poster.dataset.frame;
  // Some hosts refuse to be framed, so the link stays, and now opens a tab.
  delete poster.dataset.frame;
  poster.querySelector("img")?.remove();
  poster.before(frame);
  frame.focus();
}

listen("click", (event) => {
  const link = event.target.closest(".prose a[href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const href = link.getAttribute("href");
  const note = href.startsWith("#") && link.closest(".prose").querySelector(`#${CSS.escape(href.slice(1))}`);
  if (link.dataset.frame) {
    event.preventDefault();
    openFrame(link);
  } else if (note) {
    // A footnote adds no step to the history, so Back still leaves the page.
    event.preventDefault();
    if (note.tabIndex < 0) note.tabIndex = -1;
    note.focus({ preventScroll: true });
    note.scrollIntoView({ block: "center" });
  }
});

// Positions are kept in this browser, the most recent last.

const POSITIONS = "positions";
const MAX_POSITIONS = 200;
const positions = () => new Map(JSON.parse(localStorage.getItem(POSITIONS)));

// A private podcast's address holds its key, so only a hash of it is stored.
const keyOf = (player) => [...player.currentSrc].reduce((hash, c) => (Math.imul(hash, 31) + c.charCodeAt()) | 0, 0);

function remember({ target: player }) {
  if (!player.readyState) return;
  const all = positions();
  all.delete(keyOf(player));
  if (!player.ended) all.set(keyOf(player), player.currentTime);
  localStorage.setItem(POSITIONS, JSON.stringify([...all].slice(-MAX_POSITIONS)));
}

for (const name of ["timeupdate", "pause", "ended"]) listen(name, remember);
listen("loadedmetadata", ({ target: player }) => {
  const position = positions().get(keyOf(player));
  if (position < player.duration) player.currentTime = position;
});
listen("play", ({ target }) => {
  for (const player of document.querySelectorAll("audio, video")) if (player !== target) player.pause();
});
