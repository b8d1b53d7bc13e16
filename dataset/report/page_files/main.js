// Choosing the view, and the keys of the whole page.

const KEYS = [["→ ←", "next or previous"], ["N", "next that is not decided"], ["Q", "queue"], ["G", "grid"], ["/", "search"], ["?", "these keys"]];
let shownView = null, shownAddress = null, gridScroll = 0;

/** Show what `here` names. It is also called after each decision. */
function render() {
  here.view ||= data.server ? (cases.some(isOpen) ? "queue" : "pairs") : "summary";
  const isList = here.view === "queue" || here.view === "pairs";
  const first = here.view === "queue" && !here.pair && filteredCases().find(isOpen);
  if (first) return go(choiceOf(first), { replace: true });
  const view = !isList ? "summary" : items.has(here.pair) ? "pair" : here.pair || here.view === "queue" ? "empty" : "pairs";
  const address = addressWith({}), hasMoved = address !== shownAddress;

  if (shownView === "pairs") gridScroll = scrollY;
  for (const name of ["summary", "pairs", "pair", "empty"]) byId(`view-${name}`).hidden = name !== view;
  document.body.dataset.view = view;
  filterBar.form.hidden = !isList;
  filterBar.show();
  showTabs(isList);
  if (view === "pair") pairView.show();
  else pairView.hide();
  if (view === "empty") showEmpty();
  if (view === "summary") summary.show();
  if (view === "pairs") scrollTo(0, grid.show() ? gridScroll : 0);
  else if (hasMoved && view === "pair" && shownView === "pair") scrollBy(0, Math.min(byId("heading").getBoundingClientRect().top, 0));
  else if (hasMoved) scrollTo(0, 0);
  if (view === "summary" && hasMoved) byId(here.view)?.scrollIntoView();
  [shownView, shownAddress] = [view, address];
}

function showTabs(isList) {
  const left = cases.filter(isOpen).length;
  byId("left").textContent = left.toLocaleString("en");
  byId("left").classList.toggle("none", !left);
  byId("to-summary").ariaCurrent = String(!isList);
  for (const view of ["queue", "pairs"]) Object.assign(byId(`to-${view}`), { ariaCurrent: String(view === here.view), href: addressWith({ view, ...without(CHOICE) }) });
}

function showEmpty() {
  const listed = filteredCases(), words = filtersInWords();
  const [title, text] = here.pair ? ["No such pair", `This dataset has no pair “${here.pair}”.`]
    : listed.length ? ["Nothing is left", `${counted(listed.length, "finding")} decided${words && `, with ${words}`}.`]
    : ["The queue is empty", words ? `No finding has ${words}.` : "No check found anything."];
  fill(byId("view-empty"), make("h2", {}, title), make("p.quiet", {}, text),
    make("p", {}, !here.pair && listed.length > 0 && make("a", { href: addressWith(choiceOf(listed[0])) }, "Go through them again"), make("a", { href: "#pairs" }, "Show all pairs")));
}

function showKeys() {
  const groups = [["Moving", KEYS], ["Viewer", Viewer.KEYS], ["Deciding", editor.keys()]].filter(([, keys]) => keys.length);
  showDialog("Keys", make("div.keys", {}, groups.map(([title, keys]) =>
    make("section", {}, make("h3", {}, title), make("dl", {}, keys.map(([key, what]) => [make("dt", {}, make("kbd", {}, key)), make("dd", {}, what)]))))));
}

function pressKey(event) {
  const isTyping = event.target.matches("input:not([type=range]), textarea, select");
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || isTyping || document.querySelector("dialog[open]")) return;
  const isPair = shownView === "pair", steps = isPair && !event.shiftKey && !event.target.matches("input");
  const action = {
    arrowright: steps && (() => pairView.step(1)),
    arrowleft: steps && (() => pairView.step(-1)),
    n: isPair && here.view === "queue" && (() => pairView.step(1, { open: true })),
    i: isPair && (() => byId("originals")?.click()),
    escape: isPair && here.view === "pairs" && (() => go(without(CHOICE))),
    q: () => go({ view: "queue", ...without(CHOICE) }),
    g: () => go({ view: "pairs", ...without(CHOICE) }),
    "/": () => { if (!filterBar.form.offsetParent) go({ view: "pairs" }); filterBar.form.querySelector("input").focus(); },
    "?": showKeys,
  }[event.key.toLowerCase()];
  if (action) action();
  if (action || editor.press(event)) event.preventDefault();
}

function startTheme() {
  const root = document.documentElement, kept = storage("localStorage"), isSystemDark = () => matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = kept.twinshotTheme ?? "";
  byId("theme").onclick = () => {
    const toDark = root.dataset.theme ? root.dataset.theme === "light" : !isSystemDark();
    kept.twinshotTheme = root.dataset.theme = toDark === isSystemDark() ? "" : toDark ? "dark" : "light";
  };
}

// This waits for the review page's scripts, which follow.
addEventListener("DOMContentLoaded", async () => {
  history.scrollRestoration = "manual";
  startTheme();
  for (const part of [filterBar, grid, pairView, summary]) part.start();
  await editor.start(); // The queue opens at the first finding that is not decided.
  byId("help").onclick = showKeys;
  addEventListener("keydown", pressKey);
  addEventListener("hashchange", () => { readAddress(); render(); });
  readAddress();
  render();
});
