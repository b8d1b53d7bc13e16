// One pair, or two that may show one place, in the viewer. It is a step in the queue or in the grid's list.

const pairView = {
  NEARBY: 6,
  /** The steps that the arrow keys go through: cases in the queue, and { item } in the grid. */
  steps: [],
  index: -1,
  /** What is shown. `current` is the case that a decision would settle, if there is one. */
  item: null, other: null, current: null,
  isOriginal: false,
  /** Whether the pictures on the screen are those of `item`. No decision is taken before that. */
  isReady: false,

  start() {
    this.viewer = new Viewer(byId("viewer"), { keys: document });
    // Each kind of view keeps the mode that was last chosen for it. A wipe would cut through an outlined finding.
    this.modes = { pair: "wipe", outlined: "side", places: "side" };
    byId("viewer").addEventListener("viewchange", () => this.isReady && (this.modes[this.kind] = this.viewer.mode));
  },

  /** Show what the address names. Returns false if there is no such pair. */
  show() {
    const isQueue = here.view === "queue", item = items.get(here.pair), other = items.get(here.with) ?? null;
    if (!item) return false;
    const isNamed = (each) => each.item === item && each.check === here.finding && (each.other ?? null) === other;
    // The list stays as it is while a person goes through it, although a decision may take a pair out of the filters.
    const list = addressWith(without(CHOICE));
    if (list !== this.list || !this.item) this.steps = isQueue ? filteredCases() : filteredItems().map((each) => ({ item: each }));
    this.list = list;
    this.index = this.steps.findIndex(isQueue && here.finding ? isNamed : (step) => step.item === item);
    const own = casesOf(item).filter((each) => !each.other);
    const current = casesOf(item).find(isNamed) ?? (other ? null : own.find(isOpen) ?? own[0] ?? null);
    if (item !== this.item || other !== this.other) this.isOriginal = false;
    const hasMoved = item !== this.item || other !== this.other || (current !== this.current && Boolean(here.finding));
    Object.assign(this, { item, other, current });

    byId("view-pair").classList.toggle("places", Boolean(other));
    if (hasMoved) this.showPictures();
    else this.viewer.outlines = this.outlines();
    this.showHeading();
    this.showStrip();
    fill(byId("current"), this.findingCards());
    fill(byId("about"), other ? [item, other].map((each) => decisionList(each)) : [decisionList(item), factsOf(item)]);
    editor.showActions();
    if (hasMoved) byId("panel").scrollTop = 0;
    return true;
  },

  hide() {
    if (this.item) this.viewer.clear();
    Object.assign(this, { item: null, other: null, current: null, isReady: false });
  },

  /** Go `count` steps forward. With `open`, go to the next case that is not settled, from the start if need be. */
  step(count, { open = false } = {}) {
    const { steps, index } = this;
    const next = open ? [...steps.slice(index + 1), ...steps.slice(0, Math.max(index, 0))].find(isOpen) : steps[Math.max(index + count, -1)];
    if (next) go(choiceOf(next));
    else if (open) go(without(CHOICE));
  },

  framesOf({ item, other }, isOriginal = false) {
    if (!other) return [frameOf(item, "input", item.isFile ? "Lone file" : "Input", isOriginal), frameOf(item, "target", "Target", isOriginal)];
    return [item, other].map((each) => frameOf(each, "target", [each.id, each.split].filter((word) => word && word !== "no split").join(" · ")));
  },

  async showPictures() {
    const { item, other, viewer } = this, frames = this.framesOf(this, this.isOriginal), request = (this.request = {});
    if (frames.every(Boolean) && !other) frames[0].dark = true;
    this.hasInput = Boolean(frames[0]) && !other;
    this.isReady = false;
    const lacking = other ? [item, other].filter((_, side) => !frames[side]) : frames.some(Boolean) ? [] : [item];
    let excuse = lacking.length && `${lacking.map(({ id }) => id).join(" and ")}: ${whyNoPicture(lacking[0])}`;
    const outlines = this.outlines(), marked = outlines.filter(({ isCurrent }) => isCurrent).map(({ box }) => box);
    const isShown = await viewer.show(frames.filter(Boolean), { outlines }).catch(() => {
      excuse = data.server ? "The pictures could not be loaded." : "The pictures could not be loaded. Keep the folder report-pictures beside this page.";
      return request === this.request;
    });
    if (!isShown) return;
    this.kind = other ? "places" : marked.length ? "outlined" : "pair";
    if (viewer.mode !== this.modes[this.kind]) viewer.mode = this.modes[this.kind];
    Object.assign(byId("no-picture"), { hidden: !excuse, textContent: excuse || "" });
    byId("picture").classList.toggle("empty", !frames.some(Boolean));
    viewer.outlines = this.outlines();
    if (marked.length) viewer.lookAt(boxAround(marked));
    this.isReady = true;
    const nearby = [1, -1, 2].map((offset) => this.steps[this.index + offset]).filter(Boolean);
    viewer.preload(nearby.flatMap((step) => this.framesOf(step)).filter(Boolean).map(({ src }) => src));
    byId("viewer").dispatchEvent(new CustomEvent("pairshown", { bubbles: true, detail: [this, ...nearby.slice(0, 1)] }));
  },

  /** Show the files as the source has them, or the pair as it was checked. */
  async setOriginal(isOriginal) {
    this.isOriginal = isOriginal;
    this.showHeading();
    await this.showPictures();
  },

  /** From the pixels of the first picture on the screen to those of the input's file. Undefined if it is not known. */
  get toInput() { return this.hasInput ? (this.isOriginal ? this.item.inputSize && IDENTITY : toInput(this.item)) : undefined; },

  outlines() {
    if (this.other) return matchedPoints(this.item, this.other);
    if (!this.toInput) return [];
    const moved = (box) => movedBox(inverse(this.toInput), box);
    const found = casesOf(this.item).filter((each) => each === this.current || rulings.outcome(each) !== "dismissed")
      .flatMap((each) => each.findings.flatMap(({ boxes, severity }) =>
        boxes.map((box, index) => ({ box: moved(box), label: index ? "" : each.check, tone: severity, isCurrent: each === this.current }))));
    const decided = rulings.about(this.item).filter(({ box, state }) => box && state === "waiting")
      .map(({ box, action }) => ({ box: moved(box), label: action, tone: "good", filled: action === "redact" }));
    return [...found, ...decided];
  },

  showHeading() {
    const { item, other, steps, index } = this, isQueue = here.view === "queue";
    const arrow = (count, text, title) => make("button.round",
      { id: title.toLowerCase(), title: `${title}: ${count > 0 ? "→" : "←"}`, ariaLabel: title, disabled: !steps[index + count], onclick: () => this.step(count) }, text);
    const place = index < 0 ? "Not in this list" : `${(index + 1).toLocaleString("en")} of ${steps.length.toLocaleString("en")}`;
    const facts = other ? [] : [item.isFile ? "in no pair" : item.split, item.source, item.track, item.scene && item.scene !== item.id && `scene ${item.scene}`];
    const canShowOriginals = data.server?.canRepeat && !other && !item.isFile && !data.isRig;
    fill(byId("heading"),
      !isQueue && make("a.round", { href: addressWith(without(CHOICE)), title: "Back to all pairs: Esc", ariaLabel: "Back to all pairs" }, "▦"),
      make("div.names", {},
        make("h2", { id: "name", title: item.id }, item.id, other && [make("span.quiet", {}, " and "), other.id]),
        make("span.quiet", {}, facts.filter((fact) => fact && fact !== "no split").join(" · "))),
      canShowOriginals && make("button", { id: "originals", title: "The files as the source has them: I", ariaPressed: String(this.isOriginal), onclick: () => this.setOriginal(!this.isOriginal) }, "Originals"),
      make("div.steps", {}, arrow(-1, "‹", "Previous"),
        make("span", { id: "place" }, place, isQueue && make("small.quiet", {}, `${steps.filter(isOpen).length.toLocaleString("en")} left`)), arrow(1, "›", "Next")));
  },

  showStrip() {
    const first = Math.max(this.index - 2, 0), made = this.stripPictures ?? new Map();
    this.stripPictures = new Map(); // Most are the same after a step, and need not be loaded again.
    const pictureOf = (step) => this.stripPictures.set(step, made.get(step) ?? halves(step.item)).get(step);
    fill(byId("strip"), this.steps.slice(first, first + 2 + this.NEARBY).map((step, offset) => {
      const outcome = step.check && rulings.outcome(step);
      return make(`a.${outcome ? "settled" : ""}`, { href: addressWith(choiceOf(step)), ariaCurrent: String(first + offset === this.index), tabIndex: -1 },
        pictureOf(step), make("b", {}, step.item.id), make("span.tags", {}, step.check ? tag(outcome || step.check, toneOf(step)) : tagsOf(step.item)));
    }));
  },

  findingCards() {
    const { item, other, current } = this, entry = !other && reasonsLeftOut.get(item.id);
    const others = other ? [] : casesOf(item).filter((each) => each !== current);
    const isTold = entry && current?.findings.some(({ message }) => message.includes(entry.reason));
    const said = ({ message, value, unit, threshold }) => make("p", {}, message,
      value !== null && Boolean(threshold) && make("span.quiet", {}, ` Measured: ${Number(figure(value))} ${unit}; limit: ${Number(figure(threshold))}.`));
    const titled = (each) => [tag(each.severity, each.severity), make("b", {}, each.check), (rulings.outcome(each) || isMended(each)) && tag(rulings.outcome(each) ?? "mended", "good")];
    return [
      current && make(`div.finding.${toneOf(current)}`, {}, make("h3", {}, titled(current)), current.findings.map(said),
        other && [item, other].map(({ id }) => reasonsLeftOut.has(id) && make("p", {}, make("b", {}, `${id} is left out.`))),
        other && make("p.quiet", {}, evidenceOf(item, other), " Open ", pairLink(item.id), " or ", pairLink(other.id), ".")),
      entry && make("p.left-out", {}, make("b", {}, data.isRelease ? "Left out of the release. " : "Set aside. "), !isTold && entry.reason),
      !current && !others.length && !entry && make("p.quiet", {}, "No check found anything in this pair."),
      others.slice(0, 12).map((each) => make("a.also", { href: addressWith(choiceOf(each)) }, isMended(each) ? titled(each).slice(1) : titled(each),
        each.other && make("span.quiet", {}, `with ${(each.item === item ? each.other : each.item).id}`))),
      others.length > 12 && make("p.quiet", {}, `And ${others.length - 12} more, which are in the queue.`),
    ];
  },
};

function whyNoPicture(item) {
  if (casesOf(item).some(({ check }) => check === "unreadable")) return "it cannot be read.";
  if (!data.server && data.isRelease) return "a release holds no picture of what it leaves out. “twinshot review” shows it.";
  return "there is no picture of it here.";
}

function boxAround(boxes) {
  const [left, top] = [0, 1].map((axis) => Math.min(...boxes.map((box) => box[axis])));
  const [right, bottom] = [0, 1].map((axis) => Math.max(...boxes.map((box) => box[axis] + box[axis + 2])));
  return [left, top, right - left, bottom - top];
}

const matchOf = (a, b) => matches.get(`${targetOf(a.id)}\n${targetOf(b.id)}`) ?? matches.get(`${targetOf(b.id)}\n${targetOf(a.id)}`);
const shareFile = (a, b) => [0, 1].some((side) => a.digests?.[side] && a.digests[side] === b.digests?.[side]);

function evidenceOf(item, other) {
  const match = matchOf(item, other);
  if (!match) return shareFile(item, other) ? "They have a file in common." : "";
  return `${match.inliers} features match over ${Math.round(100 * match.coverage)}% of the frame${match.mirrored ? ", mirrored" : ""}.`;
}

/** Matched features as rings, of one colour in both targets. They are known for whole frames only. */
function matchedPoints(item, other) {
  const match = matchOf(item, other), sides = [item, other];
  if (!match || !sides.every((each) => each.isRendered && each.inputSize && each.toInput && hasPicture(each, "target"))) return [];
  return match.points.flatMap((point) => sides.map((each, picture) => {
    const own = point.slice(2 * match.ids.map(targetOf).indexOf(targetOf(each.id))), inTarget = each.inputSize.map((length, axis) => own[axis] * length);
    const shown = project(inverse(toInput(each)), project(each.homography ?? IDENTITY, inTarget));
    return { points: [shown], picture, only: true, colour: `hsl(${300 * point[0]} 100% 60%)` };
  }));
}
