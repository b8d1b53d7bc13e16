// The filters, which the queue and the grid share, and the order of the grid.

const byName = new Intl.Collator("en", { numeric: true });
const figureIndex = (key) => data.figures.findIndex((each) => each.key === key);
const figureOf = (item, index) => item.figures?.[index] ?? null;
const valuesOf = (key, list = data.items) => [...new Set(list.map((each) => each[key]))].filter(Boolean).sort(byName.compare);

/** A test of a pair against the filters that are not about findings. */
function pairFilter() {
  const words = (here.name ?? "").toLowerCase().split(/\s+/).filter(Boolean), index = figureIndex(here.figure);
  const [low, high] = [here.min, here.max].map((text) => parseFloat(text));
  const isInRange = (value) => (isNaN(low) && isNaN(high)) || (value !== null && !(value < low) && !(value > high));
  const textOf = (item) => [item.id, item.scene, item.input, item.target, ...casesOf(item).map(({ check }) => check)].join("\n").toLowerCase();
  return (item) =>
    (!here.split || (here.split === LEFT_OUT ? rulings.isLeftOut(item) : item.split === here.split)) &&
    (!here.source || item.source === here.source) &&
    (!here.track || item.track === here.track) &&
    (index < 0 || isInRange(figureOf(item, index))) &&
    words.every((word) => (item.text ??= textOf(item)).includes(word));
}

const passesFindingFilters = ({ check, severity }) => (!here.check || check === here.check) && (!here.severity || severity === here.severity);

function filteredCases() {
  const passes = pairFilter();
  return cases.filter((each) => passesFindingFilters(each) && (passes(each.item) || (each.isShared && each.other && passes(each.other))));
}

function filteredItems() {
  const passes = pairFilter();
  const hasFinding = (item) => (here.severity === "none" ? !rulings.marks(item).length : rulings.marks(item).some(passesFindingFilters));
  const shown = data.items.filter((item) => passes(item) && (!(here.check || here.severity) || hasFinding(item)));
  if (!here.sort) return shown;
  const key = here.sort.replace(/^-/, ""), sign = key === here.sort ? 1 : -1, index = figureIndex(key);
  const weight = (item) => -rulings.marks(item).reduce((sum, { severity }) => sum + 1000 ** -SEVERITIES.indexOf(severity), 0);
  const valueOf = (item) => (index >= 0 ? figureOf(item, index) : key === "findings" ? weight(item) : String(item[key] ?? ""));
  const order = (a, b) => (a === null) - (b === null) || sign * (typeof a === "string" ? byName.compare(a, b) : a - b); // The unmeasured go last.
  return shown.map((item) => [valueOf(item), item]).sort(([a], [b]) => order(a, b)).map(([, item]) => item);
}

/** The filters in words. Empty if there are none. */
function filtersInWords() {
  const limits = [here.min && `from ${here.min}`, here.max && `to ${here.max}`].filter(Boolean).join(" ");
  const range = limits && data.figures[figureIndex(here.figure)]?.title;
  return [...FILTERS.slice(0, -3).map((name) => here[name] && `${name}: ${here[name]}`), range && `${range} ${limits}`].filter(Boolean).join("; ");
}

const filterBar = {
  form: byId("filters"),

  start() {
    const list = (name, title, values) => make("select", { name, ariaLabel: title, hidden: !values.length },
      new Option(title, ""), values.map((value) => new Option(...[value].flat())));
    const limit = (name, placeholder) => make("input", { name, type: "number", step: "any", placeholder, ariaLabel: `Figure ${placeholder}` });
    const splits = new Set([...SPLITS.filter((split) => data.items.some((item) => item.split === split)), ...valuesOf("split"), LEFT_OUT]);
    this.toggle = make("button.more", { type: "button", onclick: () => (this.toggle.ariaExpanded = String(this.form.classList.toggle("open"))) });
    this.clear = make("button.plain", { type: "button", onclick: () => go(without(FILTERS)) }, "Clear");
    fill(this.form,
      make("input", { name: "name", type: "search", placeholder: "Id, scene or file name", ariaLabel: "Id, scene or file name" }),
      this.toggle,
      list("split", "All splits", [...splits]),
      list("source", "All sources", valuesOf("source")),
      list("track", "All tracks", valuesOf("track")),
      list("check", "All checks", valuesOf("check", cases)),
      list("severity", "All severities", [...SEVERITIES, ["no finding", "none"]]),
      list("figure", "Any figure", data.figures.map(({ key, title }) => [title, key])),
      limit("min", "from"), limit("max", "to"), this.clear);
    this.form.onsubmit = (event) => event.preventDefault();
    this.form.addEventListener("keydown", leaveField);
    this.form.oninput = ({ target }) => {
      const isList = target.matches("select"), limits = target.name === "figure" && without(["min", "max"]);
      go({ [target.name]: target.value, ...without(CHOICE), ...limits }, { replace: !isList && Boolean(here[target.name]) });
    };
    // A list that keeps the focus would take the keys that are meant for the queue.
    this.form.onchange = ({ target }) => target.matches("select") && here.view === "queue" && target.blur();
  },

  show() {
    const field = (name) => this.form.elements.namedItem(name), count = FILTERS.slice(1, -2).filter((name) => here[name]).length;
    for (const name of FILTERS) if (field(name).value !== (here[name] ?? "")) field(name).value = here[name] ?? "";
    field("min").hidden = field("max").hidden = !here.figure;
    for (const name of FILTERS) field(name).classList.toggle("set", Boolean(here[name]));
    this.toggle.textContent = count ? `Filters (${count})` : "Filters";
    this.clear.hidden = !FILTERS.some((name) => here[name]);
  },
};
