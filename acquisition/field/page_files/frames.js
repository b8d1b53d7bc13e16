"use strict";

/** The frames of one take: their table, and one of them in the viewer beside its target. */
class FrameBrowser {
  #viewer = new Viewer(byId("viewer"), { modes: ["wipe", "blink"] });
  #take = null; #picked = null; #shownKey = ""; #shownTake = "";

  /** `choose(take, frame)` is called when the crew prefers the frame that they are looking at. */
  constructor(choose) {
    byId("choose").onclick = () => choose(this.#take, this.#frame);
  }

  /** Until the crew picks a frame, the viewer follows the one that will be kept. */
  show(take, session, mapCaption) {
    const isSame = this.#take && ["scene", "number"].every((key) => this.#take[key] === take[key]);
    if (!isSame) this.#picked = null;
    this.#take = { ...take, session, mapCaption };
    this.#draw();
  }

  get #frame() {
    const { frames, best } = this.#take;
    return [this.#picked, best].map((name) => frames.find((frame) => frame.name === name)).find(Boolean) ?? frames[0];
  }

  #draw() {
    const { frames, headings, outcome } = this.#take, shown = this.#frame;
    byId("frames").hidden = frames.length < 2;
    byId("frames").tHead.replaceChildren(element("tr", {}, ...["Look at", ...headings, ""].map((text) => element("th", {}, text))));
    byId("frames").tBodies[0].replaceChildren(...frames.map((frame) => {
      const onclick = () => {
        this.#picked = frame.name;
        this.#draw();
        byId("viewer").scrollIntoView({ block: "nearest" });
      };
      const look = element("button", { ariaPressed: String(frame === shown), onclick }, frame.label);
      const mark = frame.is_kept ? [element("mark", {}, outcome === "keep" ? "kept" : "to keep"), " "] : [];
      const cells = [look, ...frame.figures].map((content) => element("td", {}, content));
      return element("tr", { className: frame.role }, ...cells, element("td", {}, ...mark, frame.faults.join(", ")));
    }));
    byId("choice").hidden = shown?.role !== "input" || shown.is_kept;
    byId("choose").textContent = `Choose ${shown?.label.toLowerCase()} instead`;
    this.#load(shown && [...new Set([shown, frames[0]])]);
  }

  async #load(frames = []) {
    const { session, scene, number, outcome, mapCaption } = this.#take;
    const take = `${session}/${scene}/${number}`, key = take + frames.map(({ path, is_kept }) => path + is_kept).join();
    if (key === this.#shownKey) return;
    this.#shownKey = key;
    setText("no-picture", "");
    if (take !== this.#shownTake || !frames.length) this.#hide();
    if (!frames.length) return;
    const address = (frame, part) => `${frame.path}/${part}?session=${session}`;
    try {
      const facts = await Promise.all(frames.map(async (frame) => (await fetch(address(frame, "facts"))).json()));
      if (key !== this.#shownKey) return;
      const pictures = frames.map((frame, index) => ({
        label: frame.label + (frame.is_kept ? (outcome === "keep" ? " (kept)" : " (to keep)") : ""),
        src: address(frame, "preview"), full: address(frame, "full"), dark: frame.is_dark,
        width: facts[index].size[0], height: facts[index].size[1],
      }));
      const picture = frames.length - 1, { chart, faulty_patches = [] } = facts[picture];
      const outlines = faulty_patches.map((point) => ({ points: [point], tone: "error", picture }));
      if (chart) outlines.push({ points: chart, tone: "good", picture });
      byId("viewer").hidden = false;
      if (!(await this.#viewer.show(pictures, { outlines, keepView: take === this.#shownTake }))) return;
      this.#shownTake = take;
      this.#drawFigures(facts, address(frames[0], "map"), mapCaption);
    } catch {
      if (key !== this.#shownKey) return;
      this.#hide();
      setText("no-picture", "The picture could not be loaded.");
      setTimeout(() => key === this.#shownKey && ((this.#shownKey = ""), this.#draw()), 3000);
    }
  }

  #hide() {
    this.#viewer.clear();
    this.#shownTake = "";
    byId("viewer").hidden = byId("figures").hidden = true;
  }

  #drawFigures(facts, map, mapCaption) {
    const tallest = Math.max(...facts.flatMap(({ histogram }) => histogram));
    byId("histogram").replaceChildren(...[...facts].reverse().map(({ histogram }, index) => {
      const steps = histogram.map((count, bin) => `V${42 - 40 * Math.sqrt(count / tallest)}H${bin + 1}`);
      const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
      path.setAttribute("class", index ? "input" : "target");
      path.setAttribute("d", `M0 42${steps.join("")}V42Z`);
      return path;
    }));
    byId("histogram").nextElementSibling.textContent = facts.length > 1 ? "Levels: this frame is orange" : "Levels";
    byId("map").parentElement.hidden = !facts[0].has_map;
    if (facts[0].has_map) byId("map").src = map;
    byId("map").nextElementSibling.textContent = `${mapCaption}: yellow is most`;
    byId("figures").hidden = false;
  }
}
