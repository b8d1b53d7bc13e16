// The parts of the summary that the script makes. report.html.jinja has the others.

const summary = {
  LISTED: 8,
  element: byId("view-summary"),

  start() {
    for (const image of document.querySelectorAll("img[data-picture]")) image.src = pictureFile("rig", image.dataset.picture);
    for (const chart of document.querySelectorAll("[data-patches]")) fill(chart, patchesOf(JSON.parse(chart.dataset.patches)));
    const headings = [...this.element.querySelectorAll(":scope > section > h2")];
    for (const heading of headings) fill(heading, make("a", { href: `#${heading.parentElement.id}` }, heading.textContent));
    fill(byId("sections"), headings.map((heading) => heading.firstChild.cloneNode(true)));
    addEventListener("beforeprint", () => this.element.querySelectorAll("details").forEach((topic) => (topic.open = true)));
  },

  show() {
    if (!this.hasPlots) {
      fill(byId("figures"), data.figures.map(({ title, isPlotted }, index) => isPlotted && stripPlot(title, index)));
      byId("plots").hidden = !byId("figures").children.length;
      this.hasPlots = true;
    }
    const topics = new Map(), general = data.findings.filter(({ is_general, ids, files }) => is_general || ![...ids, ...files].some((id) => items.has(id)));
    for (const each of cases) addTo(topics, `${each.severity} ${each.check}`, each);
    const parts = [...[...topics].map(([key, list], index) => this.topic(key, list, index)), ...general.map((finding) => this.generalTopic(finding))];
    parts.sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
    fill(byId("topics"), parts.length ? parts : make("p.quiet", {}, "No check found anything."));
    fill(byId("decided"), this.decisions());
  },

  topic(key, list, index) {
    const [{ severity, check }] = list, left = list.filter(isOpen).length, mended = list.every(isMended);
    const address = (choice) => `#queue?${new URLSearchParams(Object.entries({ check, severity, ...choice }).filter(([, value]) => value))}`;
    const row = (each) => make("li", {},
      make("a.shown", { href: address(choiceOf(each)) }, halves(each.item), make("span.id", {}, each.item.id, each.other && ` and ${each.other.id}`)),
      make("span", {}, rulings.outcome(each) && [tag(rulings.outcome(each), "good"), " "], each.findings.map(({ message }) => message).join(" ")));
    const open = [...byId("topics").children].find((old) => old.key === key)?.open ?? (severity === "error" || !index);
    return make("details", { key, severity, open },
      make("summary", {}, mended ? tag("mended", "good") : tag(severity, severity), make("b", {}, check),
        make("span.quiet", {}, `× ${list.length.toLocaleString("en")}`, left < list.length && `, ${list.length - left} decided`)),
      make("ul.rows", {}, list.slice(0, this.LISTED).map(row)),
      list.length > this.LISTED && make("p", {}, make("a", { href: address({}) }, `These are the first ${this.LISTED}. Go through all ${list.length.toLocaleString("en")}.`)));
  },

  generalTopic({ severity, check, message }) {
    return make("div.general", { severity }, tag(severity, severity), make("b", {}, check), make("span", {}, message));
  },

  decisions() {
    const stale = rulings.all.filter(({ state }) => state === "stale").length;
    return [
      !rulings.all.length && make("p.quiet", {}, "No decision has been made."),
      stale > 0 && make("p.banner.error", {}, `${counted(stale, "decision")} did not apply, because the pictures have changed or left the source. Decide again, and undo each stale one.`),
      make("ul.rows", {}, rulings.all.map((each) => decisionRow(each))),
      rulings.undone.length > 0 && make("p.quiet", {}, `${counted(rulings.undone.length, "decision")} of the last run will be taken back by the next.`),
    ];
  },
};
