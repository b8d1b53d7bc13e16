// The address holds the whole view, as in #pairs?split=val&pair=07, so that Back, reload and links work.

const FILTERS = ["name", "split", "source", "track", "check", "severity", "figure", "min", "max"];
const CHOICE = ["pair", "finding", "with"];

/** `view` is "summary", "queue", "pairs" or the id of a section of the summary. The rest is from the query. */
let here = {};

function readAddress() {
  const [, view, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  here = { ...Object.fromEntries(new URLSearchParams(query)), view };
}

/** The address of the present view with some changes. A value that is null or empty leaves the address. */
function addressWith(changes) {
  const { view, ...query } = { ...here, ...changes };
  const text = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return `#${view}${text && `?${text}`}`;
}

const without = (names) => Object.fromEntries(names.map((name) => [name, null]));
const choiceOf = ({ item, check, other }) => ({ pair: item.id, finding: check, with: other?.id });

function go(changes, { replace = false } = {}) {
  const address = addressWith(changes);
  here = { ...here, ...changes }; // Browsers refuse to change the address too often, and the view must follow all the same.
  try {
    history[replace || address === location.hash ? "replaceState" : "pushState"](null, "", address);
  } catch {}
  render();
}

const pairLink = (id) => (items.has(id) ? make("a.id", { href: `#pairs?${new URLSearchParams({ pair: id })}` }, id) : make("span.id", {}, id));
