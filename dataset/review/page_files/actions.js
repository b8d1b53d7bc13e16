// The decisions that the page can make, each with its key.

const isPair = (item) => Boolean(item) && !item.isFile && !item.isOther;
const hasSplit = (item) => SPLITS.includes(item.split);
const isFinal = ({ check, severity }) => severity === "error" && ["unreadable", "size"].includes(check);
const otherPairs = (item) => data.items.filter((each) => each !== item && isPair(each));
const sceneMates = (item) => otherPairs(item).filter((each) => each.scene === item.scene && !shareFile(each, item));
/** Whether the view asks if two pairs show one place. */
const asksPlace = ({ other, current }) => Boolean(other) && (!current || current.isShared);
const isSingle = ({ item, other }) => isPair(item) && !other;
/** The arguments of `twinshot decide` with which the finding's advice is followed, if they begin with this action. */
const advice = ({ current }, action) => current?.findings.find(({ decision }) => decision.startsWith(`${action} `))?.decision;
const NO_BOXES = "This release does not tell where its pictures lie in the originals. Run “twinshot build” once by hand.";

/* Each has a `key`, a `title`, and `applies(view)`, where the view has { item, other, current }. `decide(view)` resolves
 * to { action, about, why, options }, or to nothing if the person has cancelled. `isFirst(view)` gives it a large button. */
const ACTIONS = [
  {
    key: "F", title: "False alarm", help: "dismiss the finding",
    applies: (view) => isPair(view.item) && view.current && !asksPlace(view) && !isFinal(view.current) && !rulings.isDropped(view.item),
    isFirst: () => true,
    decide: ({ item, current: { check } }) => ({ action: "dismiss", about: [item], why: "Looked at, and it is no fault.", options: { check } }),
  },
  {
    key: "C", title: "Confirm", help: "the finding is right",
    applies: (view) => isPair(view.item) && view.current && !asksPlace(view) && !rulings.isDropped(view.item),
    isFirst: () => true,
    decide: ({ item, current: { check } }) => ({ action: "confirm", about: [item], why: "Looked at, and the finding is right.", options: { check } }),
  },
  { key: "J", title: ({ other }) => (other ? "Same place" : "Join scene…"), help: "same place: join scenes", applies: (view) => asksPlace(view) || isSingle(view), isFirst: asksPlace, decide: join },
  {
    key: "E", title: ({ other }) => (other ? "Different" : "Separate…"), help: "different places: separate",
    applies: (view) => (view.other ? asksPlace(view) && !shareFile(view.item, view.other) : isSingle(view) && sceneMates(view.item).length > 0),
    isFirst: asksPlace,
    decide: separate,
  },
  {
    key: "D", title: ({ item, other }) => (other ? `Drop ${item.id}` : "Drop"), help: "drop the pair",
    applies: ({ item }) => !item.isOther && !rulings.isDropped(item),
    isFirst: () => true,
    decide: ({ item, current }) => drop(item, current),
  },
  {
    key: "⇧D", title: ({ other }) => `Drop ${other.id}`, help: "drop the second of two",
    applies: ({ other }) => isPair(other) && !rulings.isDropped(other),
    isFirst: () => true,
    decide: ({ other, current }) => drop(other, current),
  },
  {
    key: "K", title: "Keep", help: "keep it despite an error",
    applies: (view) => isPair(view.item) && !asksPlace(view) && !casesOf(view.item).some(isFinal) &&
      (rulings.isLeftOut(view.item) || casesOf(view.item).some(({ severity }) => severity === "error")),
    isFirst: () => true,
    decide: ({ item }) => ({ action: "keep", about: [item], why: "Looked at, and good enough to keep." }),
  },
  {
    key: "S", title: "Swap roles", help: "swap input and target", applies: isSingle, isFirst: (view) => advice(view, "swap"),
    decide: ({ item }) => ({ action: "swap", about: [item], why: "The input and the target were exchanged." }),
  },
  {
    key: "P", title: "Partner…", help: "give it another target", applies: ({ item, other }) => !item.isOther && !other,
    isFirst: ({ current }) => ["mismatched", "unpaired"].includes(current?.check), decide: partner,
  },
  { key: "T", title: "Turn…", help: "turn", applies: isSingle, isFirst: (view) => advice(view, "turn"), decide: turn },
  { key: "O", title: "Crop", help: "crop to a box", applies: isSingle, decide: (view) => drawn(view, "crop", "the part to keep", "Only this part is usable.") },
  { key: "R", title: "Redact", help: "redact a box", applies: isSingle, decide: (view) => drawn(view, "redact", "what must be hidden", "It shows something private.") },
  { key: "H", title: "Mark chart", help: "mark the chart's corners", applies: (view) => isSingle(view) && !data.isRig, isFirst: (view) => advice(view, "chart"), decide: chart },
  { key: "M", title: "Move scene…", help: "move the scene to a split", applies: isSingle, decide: move },
];

function drop(item, current) {
  return { action: "drop", about: [item], why: current ? `Dropped in review, for the finding “${current.check}”.` : "Dropped in review." };
}

async function join({ item, other, current }) {
  if (other?.isOther) return current && { action: "confirm", about: [item], why: `It shows the same place as ${other.id}.`, options: { check: current.check } };
  other ??= await askPair("Join scenes", `Which pair shows the same place as ${item.id}?`, otherPairs(item));
  if (!other) return null;
  const decision = { action: "join", about: [item, other], why: "They show the same place." };
  if (item.split === other.split || ![item, other].some(hasSplit)) return decision;
  const usual = SPLITS.findLast((split) => [item.split, other.split].includes(split));
  const places = [item, other].map(({ id, split }) => `${id} ${hasSplit({ split }) ? `is in ${split}` : split === LEFT_OUT ? "is left out" : "has no split"}`);
  const split = await askChoice("Which split gets the scene?", `${places.join(", and ")}. Both will be in the split that you choose.`, SPLITS.map((name) => [name, name]), usual);
  return split && { ...decision, options: { split } };
}

async function separate({ item, other, current }) {
  if (other?.isOther) return current && { action: "dismiss", about: [item], why: `It shows another place than ${other.id}.`, options: { check: current.check } };
  other ??= await askPair("Separate scenes", `Which pair shows another place than ${item.id}?`, sceneMates(item));
  return other && { action: "separate", about: [item, other], why: "They show different places." };
}

async function partner({ item }) {
  const isLoose = (each) => Boolean(each.isFile) || casesOf(each).some(({ check }) => check === "mismatched");
  const list = data.items.filter((each) => each !== item).sort((a, b) => isLoose(b) - isLoose(a));
  const question = item.isFile ? "This file becomes an input. Which target belongs to it?" : `Which target belongs to the input of ${item.id}?`;
  const other = await askPair("Another partner", `${question} The right half of each picture is the target.`, list);
  return other && { action: "partner", about: [item, other], why: "This is the input's own target." };
}

async function turn(view) {
  const frames = [["Both frames", undefined], ["Input", "input"], ["Target", "target"]], turns = [["↻ right", 90], ["180°", 180], ["↺ left", 270]];
  const choices = frames.flatMap(([name, frame]) => turns.map(([way, degrees]) => [`${name} ${way}`, { degrees, frame }]));
  const advised = choices.find(([, { degrees, frame }]) => advice(view, "turn")?.endsWith(`--degrees ${degrees} --frame ${frame}`));
  const options = await askChoice("Turn", advised && `The check advises: ${advised[0]}.`, choices, advised?.[1]);
  return options && { action: "turn", about: [view.item], why: "It was not upright.", options };
}

async function move({ item }) {
  const split = await askChoice("Move the scene", `Every pair of the scene ${item.scene} goes with it, even if it has been released.`, SPLITS.map((name) => [name, name]));
  return split && { action: "move", about: [item], why: "Moved in review.", options: { split } };
}

async function drawn({ item }, action, what, why) {
  const matrix = pairView.toInput;
  if (!matrix) return toast(pairView.hasInput ? NO_BOXES : "There is no picture to draw on.");
  const box = await withHint(`Drag a box around ${what}.`, pairView.viewer.drawBox());
  return box && { action, about: [item], why, options: { box: movedBox(matrix, box) } };
}

/** The corners count in the target's file. It is shown whole if it can be, since a release may have cropped the chart away. */
async function chart({ item }) {
  const { viewer } = pairView, isOriginal = data.server.canRepeat, frame = frameOf(item, "target", "Target", isOriginal);
  if (!frame || !(isOriginal || (item.isRendered && toInput(item)))) return toast(frame ? NO_BOXES : "There is no picture to draw on.");
  const inFile = (point) => (isOriginal ? point : project(inverse(item.homography ?? IDENTITY), project(toInput(item), point)));
  const points = [], isStill = () => pairView.item === item;
  try {
    if (isOriginal) [frame.width, frame.height] = await frame.measure();
    if (!isStill() || !(await viewer.show([frame]))) return null;
    while (points.length < 4) {
      const point = await withHint(`Click the middle of each corner patch: ${points.length + 1} of 4.`, viewer.pickPoint());
      if (!point) return null;
      points.push(point);
      viewer.outlines = points.map((each) => ({ points: [each], tone: "good" }));
    }
  } catch {
    return toast("The target's file could not be read. It may have changed since the last run.");
  } finally {
    if (isStill()) await pairView.showPictures();
  }
  const corners = points.map((point) => inFile(point).map((value) => Number(value.toFixed(1))));
  return { action: "chart", about: [item], why: "The chart's corners were given by hand.", options: { corners } };
}

Object.assign(editor, {
  /** This tab's decisions as { key, address }, so that undo takes back the person's own and returns to its place. */
  made: JSON.parse(storage("sessionStorage")[outbox.prefix] ?? "[]"),
  reason: make("input", { id: "reason", maxLength: 2000, autocomplete: "off", placeholder: "Your own reason (optional)", ariaLabel: "The reason for the next decision" }),
  buttons: make("div"),
  isBusy: false,

  async start() {
    this.reason.addEventListener("keydown", leaveField);
    fill(byId("actions"), make("label.reason", {}, this.reason, make("kbd", {}, "W")), this.buttons);
    // The second click of a double click would decide about the next pair, or undo one decision more.
    addEventListener("click", (event) => {
      if (event.detail > 1 && (this.hasJustActed || event.target.closest("#actions button, #toast, dialog button, .undo"))) {
        event.stopPropagation();
        event.preventDefault();
      }
      if (event.detail <= 1) this.hasJustActed = Boolean(event.target.closest("#actions button, #toast, dialog button, .undo"));
    }, true);
    addEventListener("pairshown", ({ detail: steps }) => {
      const frames = steps.flatMap(({ item, other }) => (other ? [[item, "target"], [other, "target"]] : [[item, "input"], [item, "target"]]));
      const large = frames.filter(([item, role]) => hasPicture(item, role) && !(item.size?.[0] * item.size?.[1] < 3e6));
      if (large.length && !pairView.isOriginal) post("prepare", large.map(([{ id }, role]) => ({ id, role }))).catch(() => {});
    });
    rebuild.start();
    await outbox.start({
      onChange: () => { if (this.refresh() && shownView) render(); rebuild.show(); },
      onRename: (old, key) => {
        this.remember(this.made.map((each) => (each.key === old ? { ...each, key } : each)));
        toast("The same has been decided already, so nothing was added.");
      },
      onRefusal: ({ action = "undo", ids = [] }, message) => {
        byId("toast")?.remove();
        notice("refusal", "error", make("p", {}, make("b", {}, `Not stored: ${[action, ...ids].join(" ")}. `), message), closeButton(() => notice("refusal")));
      },
    });
  },

  /** Returns whether the decisions have changed. */
  refresh() {
    const decisions = outbox.decisions, before = this.keysInForce;
    this.keysInForce = decisions.map(({ key }) => key).join();
    if (before !== this.keysInForce) rulings.set(decisions);
    return before !== this.keysInForce;
  },

  remember(made) { storage("sessionStorage")[outbox.prefix] = JSON.stringify((this.made = made.slice(-200))); },

  keys: () => [...ACTIONS.map(({ key, help }) => [key, help]), ["W", "type a reason first"], ["U", "undo"], ["I", "show the originals"], ["B", "rebuild"]],

  showActions() {
    if (this.item !== pairView.item) this.reason.value = "";
    this.item = pairView.item;
    const offered = ACTIONS.filter((action) => action.applies(pairView)), isFirst = (action) => action.isFirst?.(pairView);
    const button = (action) => make("button", { onclick: () => this.act(action), title: action.help, ariaKeyShortcuts: action.key.replace("⇧", "Shift+") },
      make("span", {}, action.title.call?.(null, pairView) ?? action.title), make("kbd", { ariaHidden: "true" }, action.key));
    const undo = make("button", { onclick: () => this.undoLast(), disabled: !this.lastOwn() }, make("span", {}, "Undo"), make("kbd", { ariaHidden: "true" }, "U"));
    fill(this.buttons, make("div.first", {}, offered.filter(isFirst).map(button)), make("div.rest", {}, offered.filter((action) => !isFirst(action)).map(button), undo));
  },

  press(event) {
    const key = `${event.shiftKey ? "⇧" : ""}${event.key.toUpperCase()}`, isShown = Boolean(pairView.item);
    const action = isShown && ACTIONS.find((each) => each.key === key && each.applies(pairView));
    const run = action ? () => this.act(action) : { U: () => this.undoLast(), B: () => rebuild.ask(), W: isShown && (() => this.reason.focus()) }[key];
    if (run && !event.repeat) run();
    return Boolean(run);
  },

  async act(action) {
    if (!pairView.isReady || this.isBusy) return;
    const { item, other, current } = pairView, address = addressWith({}), wasOpen = current && isOpen(current), typed = this.reason.value.trim();
    this.isBusy = true;
    const decided = await Promise.resolve(action.decide({ item, other, current })).finally(() => (this.isBusy = false));
    if (!decided) return;
    const unknown = decided.about.find(({ digests }) => !digests.some(Boolean));
    if (unknown && !data.server.canRepeat) return toast(`This folder has no checksum of ${unknown.id}. Run “twinshot ${data.server.command}” once by hand, and decide then.`);
    this.reason.value = "";
    this.record({ ...decided, why: typed || decided.why }, address);
    if (here.view === "queue" && pairView.current === current && wasOpen && !isOpen(current)) pairView.step(1, { open: true });
    else render();
  },

  record({ action, about, why, options = {} }, address) {
    const key = newKey(), ids = about.map(({ id }) => id), details = optionsOf(options);
    outbox.add("decisions", { key, action, ids, why, options, pictures: about.map(({ digests }) => digests) });
    this.remember([...this.made, { key, address }]);
    this.refresh();
    rebuild.show();
    toast(make("span", {}, make("b", {}, `${action} ${ids.join(", ")}${details && ` (${details})`}: `), why),
      make("button", { onclick: () => this.editReason(this.lastOwn()) }, "Edit reason"), make("button", { onclick: () => this.undoLast() }, "Undo"));
  },

  /** The last decision of this tab, or else the last that no run has applied. */
  lastOwn() {
    const inForce = new Map(rulings.all.map((each) => [each.key, each]));
    return inForce.get(this.made.findLast(({ key }) => inForce.has(key))?.key) ?? rulings.all.findLast(({ state }) => state === "waiting");
  },

  undoLast() {
    const decision = this.lastOwn(), address = this.made.find(({ key }) => key === decision?.key)?.address;
    if (!decision) return toast("There is nothing new to undo. The summary lists all decisions.");
    this.undo(decision);
    if (address && shownView !== "summary" && shownView !== "pairs") location.hash = address;
  },

  undo({ key, action, ids }) {
    outbox.add("undo", { undoes: key });
    this.refresh();
    rebuild.show();
    render();
    toast(make("span", {}, make("b", {}, "Undone: "), `${action} ${ids.join(", ")}`));
  },

  /** A reason is changed by deciding again. That is safe while no later decision is about the same pairs. */
  canEdit: (decision) => decision?.state === "waiting" && decision.ids.every((id) => items.has(id) && rulings.byId.get(id).at(-1) === decision),

  async editReason(decision) {
    if (!this.canEdit(decision)) return;
    const input = make("input", { value: decision.why, autofocus: true, required: true, maxLength: 2000, ariaLabel: "Reason", onfocus: () => input.select() });
    if (!(await askForm(`The reason to ${decision.action} ${decision.ids.join(", ")}`, "Save", input)) || !input.value.trim()) return;
    const { key, action, ids, check, box, degrees, frame, corners, split } = decision;
    outbox.add("undo", { undoes: key });
    this.record({ action, about: ids.map((id) => items.get(id)), why: input.value.trim(), options: { check, box, degrees, frame, corners, split } }, addressWith({}));
    render();
  },

  buttonsFor(decision) {
    return [
      this.canEdit(decision) && make("button.plain", { onclick: () => this.editReason(decision) }, "Edit reason"),
      make("button.plain.undo", { onclick: () => this.undo(decision) }, "Undo"),
    ];
  },
});
