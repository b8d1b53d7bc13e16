// What has been decided. The report knows only the last run's decisions; the review page sets those made since.

const rulings = {
  /** The decisions in force, oldest first. Each has a `state`: "applied", "stale" or "waiting". */
  all: [],
  /** Those that the last run applied, and that have been undone since. */
  undone: [],
  byId: new Map(),

  set(inForce) {
    // The last run has put in the ids that the pairs have now.
    const known = new Map([
      ...data.decisions.map((each) => [each.key, { ...each, state: "applied" }]),
      ...data.stale.map((each) => [each.key, { ...each, state: "stale" }]),
    ]);
    const keys = new Set(inForce.map(({ key }) => key));
    this.all = inForce.map((each) => known.get(each.key) ?? { ...each, state: "waiting" });
    this.undone = [...known.values()].filter(({ key }) => !keys.has(key));
    this.byId = new Map();
    for (const each of this.all) for (const id of each.ids) addTo(this.byId, id, each);
  },

  /** The decisions that count for a pair, oldest first. */
  about(item) { return (this.byId.get(item.id) ?? []).filter(({ state }) => state !== "stale"); },

  isDropped(item) { return this.about(item).findLast(({ action }) => action === "drop" || action === "keep")?.action === "drop"; },

  /** Whether it is not in the release, or will not be in the next. */
  isLeftOut(item) { return item.split === LEFT_OUT || reasonsLeftOut.has(item.id) || this.isDropped(item); },

  /** How a case was settled, in a word or two, or null while it is open. */
  outcome({ item, other, check, severity, isShared, findings: [{ ruling }] }) {
    if (this.isDropped(item) || (other && this.isDropped(other))) return "dropped";
    const decisions = [...this.about(item), ...(isShared && other ? this.about(other) : [])];
    for (const { action, ids, state, check: named } of decisions.reverse()) {
      const isAboutBoth = other && ids.includes(item.id) && ids.includes(other.id);
      if (action === "join" && isAboutBoth && isShared) return "same place";
      if (action === "separate" && isShared && other && (isAboutBoth || ids.length === 1)) return "different";
      if (action === "move" && check === "leak" && !other?.isOther) return "moved";
      if (named === check && ids.includes(item.id)) return `${action}ed`;
      if (action === "keep" && severity === "error" && (!isShared || data.isRelease)) return "kept";
      const changesIt = ["swap", "partner", "turn"].includes(action) || (action === "chart" && check === "chart");
      if (changesIt && state === "waiting" && !isShared) return "to be checked again";
    }
    return ruling && ruling !== "mended" && !this.undone.some(({ ids }) => ids.includes(item.id)) ? ruling : null;
  },

  /** The cases that still mark a pair. A leak that the build has mended marks only the pairs that it cost. */
  marks(item) {
    const stands = (each) => [null, "confirmed", each.check === "leak" && "same place"].includes(this.outcome(each));
    return casesOf(item).filter((each) => !(isMended(each) && item.split !== LEFT_OUT) && stands(each));
  },
};
rulings.set([...data.decisions, ...data.stale]);

const isMended = (each) => each.findings[0].ruling === "mended";
const isOpen = (each) => !rulings.outcome(each);
const toneOf = (each) => (isMended(each) || !isOpen(each) ? "good" : each.severity);

/** A decision's options in a few words. */
function optionsOf({ check, box, degrees, frame, corners, split }) {
  const parts = [check, box && `box ${box}`, degrees && `${frame ?? "both frames"} by ${degrees}°`, corners && "four corners", split && `to ${split}`];
  return parts.filter(Boolean).join(", ");
}

/** A pair's findings and decisions as small tags. */
function tagsOf(item) {
  const checks = new Map(rulings.marks(item).reverse().map(({ check, severity }) => [check, severity]));
  const actions = new Map(rulings.about(item).map(({ action, state }) => [action, state]));
  return [
    [...checks].reverse().map(([check, severity]) => tag(check, severity)),
    [...actions].map(([action, state]) => Object.assign(tag(action, `decided.${state}`), { title: state === "waiting" ? "Not applied yet" : "Applied" })),
  ];
}

/** What the review page adds to the report. The report leaves it as it is. */
const editor = { start() {}, showActions() {}, buttonsFor: () => null, keys: () => [], press: () => false };
