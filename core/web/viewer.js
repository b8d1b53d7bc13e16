"use strict";

/* Shows pictures for comparison, zoomed and moved in step.
 *
 *   const viewer = new Viewer(element, { mode: "wipe" });
 *   await viewer.show([{ label: "Input", src: "small.jpg", full: "full.png", width: 6000, height: 4000 }, ...],
 *                     { outlines: [{ box: [x, y, w, h], label: "motion", tone: "warning" }], region: [x, y, w, h] });
 *
 * Coordinates are pixels of the full picture, with pixel centres at integers. The element gets a "viewchange" event
 * after each change of mode, layout, zoom or brightness.
 */
class Viewer {
  static MODES = { wipe: "Wipe", blink: "Blink", side: "Side by side", difference: "Difference" };
  static KEYS = [
    ["+ −", "zoom"], ["Z", "magnify or fit"], ["0", "fit"], ["Shift + arrows", "move"], ["V", "next view"],
    ["X", "blink by hand"], [", .", "move the wipe"], ["[ ]", "brightness"],
  ];
  static #BLINK_MS = 600;
  static #DWELL_MS = 400; // A user who only passes a picture should not pay for its full size.
  static #PART_DWELL_MS = 60;
  static #WHOLE_PIXELS = 3e6; // Up to this size, one request for all of a picture is better than several for parts.
  static #CAPTION_PX = 24; // This and the gap are also in viewer.css.
  static #GAP_PX = 6;
  static #TAP_PX = 6;
  static #DIFFERENCE_GAIN = 4;
  static #MAX_GAIN = 32;
  static #PRELOADS = 16;

  #options; #stage; #tools = {}; #mode;
  #pictures = []; #outlines = []; #panes = []; #pair = [0, 1];
  #zoom = 1; #centre = [0.5, 0.5]; #gain = 1; #darkOnly = true; #wipe = 0.5; #blinked = 0;
  #pointers = new Map(); #gesture = null; #picking = null;
  #preloaded = new Map(); #request = 0; #blinkTimer; #dwellTimer;
  #life = new AbortController(); #sharpening = new AbortController();

  /** The number of columns in which the pictures now stand. */
  columns = 1;

  /* Options: `mode`; `modes`, those on offer; `toolbar`; `brightness`, whether it may be changed; `keys`, the element
   * that takes the keys (give `document` for the whole page); `alone`, the index of a picture that gets the first row to
   * itself if the rows cannot all be full. */
  constructor(element, options = {}) {
    const modes = options.modes ?? Object.keys(Viewer.MODES);
    this.#options = { modes, mode: modes[0], toolbar: true, brightness: true, keys: element, ...options };
    this.element = element;
    this.#mode = this.#options.mode;
    this.#stage = Viewer.#make("div", { className: "viewer-stage" });
    element.classList.add("viewer");
    if (this.#options.keys === element) element.tabIndex = 0;
    element.replaceChildren(this.#makeTools(), this.#stage);

    const on = (target, type, listener) => target.addEventListener(type, listener, { passive: false, signal: this.#life.signal });
    on(this.#stage, "wheel", (event) => this.#wheel(event));
    on(this.#stage, "pointerdown", (event) => this.#press(event));
    on(this.#stage, "pointermove", (event) => this.#move(event));
    for (const type of ["pointerup", "pointercancel"]) on(this.#stage, type, (event) => this.#release(event));
    on(this.#options.keys, "keydown", (event) => this.#key(event));
    const observer = new ResizeObserver(() => this.#draw());
    observer.observe(this.#stage);
    on(this.#life.signal, "abort", () => observer.disconnect());
    this.#build();
  }

  /* Show pictures, all at the same moment. Resolves to false if a later call came first. Rejects, with nothing shown,
   * if a picture does not load. Each has a `label` and a `src`, and may have:
   *   `width` and `height`, its full size, or `measure()`, which resolves to them;
   *   `full`, the address of all its pixels, or `part([x, y, w, h], step)`, that of a box reduced by `step`;
   *   `dark`, if the brightness may be raised for it alone. */
  async show(pictures, { outlines = [], region = null, keepView = false } = {}) {
    const request = ++this.#request;
    this.#endPicking(null);
    const loads = await Promise.allSettled(pictures.map(({ src }) => this.#take(src)));
    if (request !== this.#request) return false;
    this.#stopSharpening();
    const failure = loads.find((load) => load.status === "rejected");
    this.#pictures = (failure ? [] : pictures).map((picture, index) => {
      const image = Object.assign(loads[index].value, { alt: picture.label });
      const isGuessed = !picture.width && Boolean(picture.full || picture.measure);
      return { ...picture, image, isGuessed, width: picture.width ?? image.naturalWidth, height: picture.height ?? image.naturalHeight };
    });
    if (this.#pair.some((index) => index >= pictures.length)) this.#pair = [0, 1];
    if (!keepView) [this.#zoom, this.#centre] = [1, [0.5, 0.5]];
    this.#outlines = outlines;
    this.#build();
    if (failure) throw failure.reason;
    if (region) this.lookAt(region);
    return true;
  }

  /** Show nothing. */
  clear() {
    this.#request++;
    this.#endPicking(null);
    this.#stopSharpening();
    this.#pictures = [];
    this.#build();
  }

  /** Start to load pictures that `show` will soon need. */
  preload(addresses) {
    for (const src of addresses.filter((address) => !this.#preloaded.has(address))) {
      const load = Viewer.#load(src);
      load.catch(() => this.#preloaded.delete(src));
      this.#preloaded.set(src, load);
    }
    for (const src of [...this.#preloaded.keys()].slice(0, -Viewer.#PRELOADS)) this.#preloaded.delete(src);
  }

  /** Stop all timers and listeners. */
  destroy() {
    this.clear();
    this.#life.abort();
  }

  get mode() { return this.#mode; }
  set mode(mode) { this.#mode = mode; this.#build(); }

  /** 1 fits the whole picture. */
  get zoom() { return this.#zoom; }

  /** Whether all that is in view has the resolution of the screen, or else the picture's own. */
  get isSharp() { return this.#panes.length > 0 && !this.#coarse().length; }

  /** A factor from 1 to 32 on all pictures alike, or on the `dark` ones if the user has chosen that. */
  get brightness() { return this.#gain; }
  set brightness(gain) { this.#gain = Viewer.#clamp(gain, 1, Viewer.#MAX_GAIN); this.#draw(); }

  /** The indices of the two pictures that wipe, blink and difference compare. */
  get pair() { return [...this.#pair]; }
  set pair(indices) { this.#pair = [...indices]; this.#build(); }

  /* Each outline has `box` [x, y, w, h], `points` [[x, y], ...] or `mask` (the address of a picture, transparent where
   * nothing is marked). It may have a `label`, a `tone` (error, warning, note, good), the index of the `picture` whose
   * pixels it counts in (0), `only`, to draw it on that picture alone, a `colour`, and `filled`, to make it black. */
  set outlines(outlines) { this.#outlines = outlines; this.#draw(); }

  /** Show the whole picture. */
  fit() {
    this.#zoomAt(1);
  }

  /** Show the box [x, y, w, h] with some of its surroundings. */
  lookAt([x, y, w, h], picture = 0) {
    if (!this.#pictures[picture]) return;
    const { width, height } = this.#pictures[picture];
    this.#zoom = Viewer.#clamp(0.5 * Math.min(width / w, height / h), 1, this.#closeZoom() * 2);
    this.#centre = [(x + w / 2) / width, (y + h / 2) / height];
    this.#draw();
  }

  /** Let the user drag a box. Resolves to [x, y, w, h] in whole pixels of `picture`, or to null if it is cancelled. */
  drawBox(picture = 0) { return this.#pick("box", picture); }

  /** Let the user click a point. Resolves to [x, y] in pixels of `picture`, or to null if it is cancelled. */
  pickPoint(picture = 0) { return this.#pick("point", picture); }

  /** End `drawBox` or `pickPoint`, as Escape does. */
  cancel() { this.#endPicking(null); }

  // Elements

  static #make(tag, properties = {}, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  }

  static #shape(tag, attributes, ...children) {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(...children);
    return element;
  }

  static #clamp(value, low, high) { return Math.min(Math.max(value, low), high); }

  static async #load(src, signal) {
    const image = Viewer.#make("img", { draggable: false });
    signal?.addEventListener("abort", () => image.complete || (image.src = "")); // That frees its connection.
    await new Promise((resolve, reject) => {
      Object.assign(image, { onload: resolve, onerror: () => reject(new Error("A picture could not be loaded.")), src });
    });
    await image.decode().catch(() => {}); // Browsers refuse to decode very large pictures early, but still show them.
    return image;
  }

  #take(src) {
    const load = this.#preloaded.get(src) ?? Viewer.#load(src);
    this.#preloaded.delete(src);
    return load;
  }

  #makeTools() {
    const make = Viewer.#make, tools = this.#tools;
    const button = (text, title, onclick) => make("button", { type: "button", title, onclick }, text);
    tools.modes = make("div", {}, ...this.#options.modes.map((mode) =>
      Object.assign(button(Viewer.MODES[mode], "Next view: V", () => (this.mode = mode)), { value: mode })));
    tools.pair = make("div", {}, ...["First picture", "Second picture"].map((ariaLabel) =>
      make("select", { ariaLabel, onchange: () => (this.pair = [...tools.pair.children].map((list) => list.selectedIndex)) })));
    tools.scale = make("output");
    const zoom = make("div", {},
      button("−", "Zoom out: −", () => this.#zoomAt(this.#zoom / 1.5)),
      button("+", "Zoom in: +", () => this.#zoomAt(this.#zoom * 1.5)),
      button("Fit", "The whole picture: 0", () => this.fit()),
      button("1:1", "One pixel of the picture for each pixel of the screen", () => this.#zoomAt(this.#ownZoom())),
      tools.scale);
    tools.slider = make("input", { type: "range", min: 0, max: Math.log2(Viewer.#MAX_GAIN), step: 0.25, title: "Keys: [ and ]" });
    tools.slider.oninput = () => (this.brightness = 2 ** tools.slider.value);
    tools.gain = make("output");
    tools.darkOnly = button("", "Raise the brightness of this picture alone", () => { this.#darkOnly = !this.#darkOnly; this.#draw(); });
    const brightness = make("div", { hidden: !this.#options.brightness }, make("label", {}, "Brightness", tools.slider), tools.gain, tools.darkOnly);
    return make("div", { className: "viewer-tools", hidden: !this.#options.toolbar }, tools.modes, tools.pair, zoom, brightness);
  }

  get #shownMode() { return this.#pictures.length > 1 ? this.#mode : "side"; }

  // A pane is a window with a caption. It holds one picture side by side, and two on top of each other otherwise.
  #build() {
    const make = Viewer.#make, mode = this.#shownMode, tools = this.#tools;
    const groups = mode === "side" ? this.#pictures.map((_, index) => [index]) : [[...new Set(this.#pair)]];
    this.#panes = groups.map((indices) => {
      const layers = indices.map((index) => this.#pictures[index])
        .map(({ image, patch }) => make("div", { className: "viewer-layer" }, image, patch?.image ?? ""));
      const pixels = make("div", { className: "viewer-pixels" }, ...layers);
      const marks = Viewer.#shape("svg", { class: "viewer-marks" });
      const handle = make("div", { className: "viewer-wipe", hidden: mode !== "wipe" });
      const view = make("div", { className: "viewer-window" }, pixels, marks, handle);
      const caption = make("div", { className: "viewer-caption" });
      return { indices, layers, pixels, marks, handle, view, caption, element: make("div", { className: "viewer-pane" }, caption, view) };
    });
    this.#stage.replaceChildren(...this.#panes.map((pane) => pane.element));
    this.element.dataset.mode = mode;

    tools.modes.hidden = this.#options.modes.length < 2 || this.#pictures.length < 2;
    for (const button of tools.modes.children) button.ariaPressed = String(button.value === mode);
    tools.pair.hidden = mode === "side" || this.#pictures.length < 3;
    [...tools.pair.children].forEach((list, side) => {
      list.replaceChildren(...this.#pictures.map(({ label }, index) => new Option(label, index, false, index === this.#pair[side])));
    });
    clearInterval(this.#blinkTimer);
    if (mode === "blink") this.#blinkTimer = setInterval(() => this.#blink(), Viewer.#BLINK_MS);
    this.#draw();
  }

  #blink() {
    this.#blinked = 1 - this.#blinked;
    this.#draw();
  }

  // Geometry. A place is [u, v], each from 0 to 1 across a picture, so that pictures of different sizes stay in step.

  // Chooses the number of columns that shows the pictures largest, and returns the room for each.
  #layOut() {
    const count = this.#panes.length, gap = Viewer.#GAP_PX;
    let best = { area: -1 };
    for (let columns = count; columns >= 1; columns--) {
      const rows = Math.ceil(count / columns);
      const width = Math.max((this.#stage.clientWidth + gap) / columns - gap, 1);
      const height = Math.max((this.#stage.clientHeight + gap) / rows - gap - Viewer.#CAPTION_PX, 1);
      const areas = this.#panes.map(({ indices }) => this.#pictures[indices[0]])
        .map((picture) => picture.width * picture.height * Math.min(width / picture.width, height / picture.height) ** 2);
      if (Math.min(...areas) > best.area * 1.02) best = { area: Math.min(...areas), columns, width, height };
    }
    this.columns = best.columns;
    this.#stage.style.gridTemplateColumns = `repeat(${best.columns}, auto)`;
    const isAlone = count % best.columns === 1;
    this.#panes[this.#options.alone]?.element.classList.toggle("alone", isAlone);
    return best;
  }

  #draw() {
    if (!this.#panes.length) return;
    const room = this.#layOut();
    for (const pane of this.#panes) {
      const pictures = pane.indices.map((index) => this.#pictures[index]);
      const sizes = pictures.map(({ width, height }) => {
        const scale = this.#zoom * Math.min(room.width / width, room.height / height);
        return [width * scale, height * scale];
      });
      pane.size = [room.width, room.height].map((limit, axis) => Math.floor(Math.min(limit, Math.max(...sizes.map((size) => size[axis])))));
      Object.assign(pane.view.style, { width: `${pane.size[0]}px`, height: `${pane.size[1]}px` });
      pictures.forEach((picture, layer) => this.#position(picture, sizes[layer], pane.size));
      this.#compose(pane, pictures);
      this.#mark(pane);
    }
    this.#stage.classList.toggle("zoomed", this.#zoom > 1);
    const coarse = this.#coarse(), dark = this.#pictures.length > 1 && this.#pictures.find((picture) => picture.dark);
    clearTimeout(this.#dwellTimer);
    if (this.#zoom > 1) this.#sharpen(coarse);
    else this.#dwellTimer = setTimeout(() => this.#sharpen(coarse), coarse[0]?.part ? Viewer.#PART_DWELL_MS : Viewer.#DWELL_MS);
    Object.assign(this.#tools.darkOnly, { hidden: !dark || this.#gain === 1, textContent: `${dark?.label} only`, ariaPressed: String(this.#darkOnly) });
    this.#tools.scale.replaceChildren(`${Math.round((100 * this.#zoom) / this.#ownZoom())}%`, coarse.length ? Viewer.#make("small", {}, " (preview)") : "");
    this.#tools.slider.value = Math.log2(this.#gain);
    this.#tools.gain.value = `×${Number(this.#gain.toFixed(1))}`;
    this.element.dispatchEvent(new Event("viewchange"));
  }

  #position(picture, size, view) {
    picture.size = size;
    picture.corner = size.map((length, axis) => length <= view[axis] ? (view[axis] - length) / 2
      : Viewer.#clamp(view[axis] / 2 - this.#centre[axis] * length, view[axis] - length, 0));
    const scale = size[0] / picture.width, whole = [0, 0, picture.width, picture.height];
    const start = picture.corner.map((edge) => Math.max(Math.floor(-edge / scale), 0));
    const end = picture.corner.map((edge, axis) => Math.min(Math.ceil((view[axis] - edge) / scale), whole[axis + 2]));
    picture.inView = [...start, end[0] - start[0], end[1] - start[1]];
    for (const { image, box } of [{ image: picture.image, box: whole }, ...(picture.patch ? [picture.patch] : [])]) {
      const [left, top, width, height] = box.map((length, index) => `${length * scale + (picture.corner[index] ?? 0)}px`);
      Object.assign(image.style, { left, top, width, height });
      const isExact = image.naturalWidth >= box[2] || picture.isFull;
      image.classList.toggle("enlarged", Boolean(isExact) && this.#zoom > 1 && box[2] * scale >= 3 * image.naturalWidth);
    }
  }

  #compose(pane, pictures) {
    const mode = this.#shownMode, top = pane.layers[1];
    const own = this.#darkOnly && this.#pictures.some(({ dark }) => dark) ? this.#gain : 1;
    const gain = (this.#gain / own) * (mode === "difference" ? Viewer.#DIFFERENCE_GAIN : 1);
    let labels = pictures.map(({ label, dark }) => (dark && own > 1 ? `${label} ×${Number(own.toFixed(1))}` : label));
    pictures.forEach(({ dark }, layer) => (pane.layers[layer].style.filter = dark && own > 1 ? `brightness(${own})` : ""));
    pane.pixels.style.filter = gain === 1 ? "" : `brightness(${gain})`;
    if (top && mode === "wipe") top.style.clipPath = `inset(0 0 0 ${100 * this.#wipe}%)`;
    pane.handle.style.left = `${100 * this.#wipe}%`;
    if (top && mode === "blink") {
      pane.layers.forEach((layer, index) => (layer.style.opacity = Number(index === this.#blinked)));
      labels = [labels[this.#blinked]];
    }
    if (top && mode === "difference") labels = [`Difference of ${labels.join(" and ")}, ×${Number(gain.toFixed(1))}`];
    pane.caption.replaceChildren(...labels.map((label) => Viewer.#make("span", { title: label }, label)));
  }

  #mark(pane) {
    const shape = Viewer.#shape, drawn = this.#picking?.box ? [this.#picking] : [];
    const outlines = [...this.#outlines, ...drawn]
      .filter(({ picture = 0, only }) => this.#pictures[picture] && (!only || pane.indices.includes(picture)));
    pane.marks.replaceChildren(...outlines.map(({ box, points, mask, label, tone = "warning", picture = 0, colour = "", filled }) => {
      const { width, height } = this.#pictures[picture];
      const { corner, size } = this.#pictures[pane.indices.includes(picture) ? picture : pane.indices[0]];
      if (mask) return shape("image", { href: mask, x: corner[0], y: corner[1], width: size[0], height: size[1], preserveAspectRatio: "none" });
      const edges = box ? [[0, 0], [1, 0], [1, 1], [0, 1]].map(([i, j]) => [box[0] + i * box[2], box[1] + j * box[3]])
        : points.map(([x, y]) => [x + 0.5, y + 0.5]);
      const spots = edges.map(([x, y]) => [corner[0] + (x / width) * size[0], corner[1] + (y / height) * size[1]]);
      const [x, y] = [0, 1].map((axis) => Math.min(...spots.map((spot) => spot[axis])));
      const figure = spots.length > 1 ? shape("polygon", { points: spots.join(" ") }) : shape("circle", { cx: x, cy: y, r: 5 });
      figure.style.color = colour;
      return shape("g", { class: filled ? `${tone} filled` : tone }, figure, shape("text", { x: x + 2, y: y > 18 || y < 0 ? y - 6 : y + 16 }, label ?? ""));
    }));
  }

  // Resolution

  get #shown() { return this.#panes.flatMap(({ indices }) => indices.map((index) => this.#pictures[index])); }

  // The pictures whose part in view lacks pixels that the screen could show.
  #coarse() {
    return this.#shown.filter(({ image, patch, size, width, inView, isFull, isGuessed }) => {
      const needed = Math.min((size[0] * devicePixelRatio) / width, 1);
      const covers = (box) => [0, 1].every((axis) => box[axis] <= inView[axis] && box[axis] + box[axis + 2] >= inView[axis] + inView[axis + 2]);
      const isPatched = patch && patch.image.naturalWidth >= needed * patch.box[2] && covers(patch.box);
      return isGuessed || !(isFull || isPatched || image.naturalWidth >= needed * width);
    });
  }

  #sharpen(pictures) {
    const { signal } = this.#sharpening;
    for (const picture of pictures.filter(({ full, part, asked }) => (full || part) && !asked)) {
      picture.asked = true;
      // After a failure the preview stays, and the toolbar says that it is one.
      (picture.part ? this.#loadPart(picture, signal) : this.#loadFull(picture)).then(() => {
        picture.asked = false;
        if (!signal.aborted) this.#draw();
      }, () => setTimeout(() => (picture.asked = !picture.part), 1000));
    }
  }

  #stopSharpening() {
    clearTimeout(this.#dwellTimer);
    this.#sharpening.abort();
    this.#sharpening = new AbortController();
  }

  async #loadFull(picture) {
    const image = await this.#take(picture.full);
    if (picture.isGuessed) [picture.width, picture.height] = [image.naturalWidth, image.naturalHeight];
    Object.assign(picture, { isFull: true, isGuessed: false });
    Viewer.#replace(picture, image);
  }

  async #loadPart(picture, signal) {
    if (picture.isGuessed) {
      [picture.width, picture.height] = await picture.measure(signal);
      picture.isGuessed = false;
      return;
    }
    const { width, height, size, inView: [x, y, w, h] } = picture, isSmall = width * height <= Viewer.#WHOLE_PIXELS;
    const step = isSmall ? 1 : Math.max(Math.floor(width / size[0] / devicePixelRatio), 1);
    const margin = isSmall ? Infinity : Math.ceil(Math.max(w, h) / 10), [left, top] = [Math.max(x - margin, 0), Math.max(y - margin, 0)];
    const box = [left, top, Math.min(x + w + margin, width) - left, Math.min(y + h + margin, height) - top];
    const image = await Viewer.#load(picture.part(box, step), signal);
    picture.patch?.image.remove();
    picture.patch = box[2] === width && box[3] === height ? null : { image: Object.assign(image, { alt: "" }), box };
    if (picture.patch) picture.image.after(image);
    else Viewer.#replace(picture, image);
  }

  static #replace(picture, image) {
    picture.image.replaceWith(image);
    picture.image = Object.assign(image, { alt: picture.label });
  }

  // The zoom at which the finest picture has one pixel for each pixel of the screen.
  #ownZoom() {
    return Math.max(0, ...this.#shown.map(({ width, size }) => (this.#zoom * width) / size[0] / devicePixelRatio));
  }

  #closeZoom() { return Math.max(this.#ownZoom(), 2); }

  #paneAt([x, y]) {
    const distance = ({ view }) => {
      const { left, right, top, bottom } = view.getBoundingClientRect();
      return Math.hypot(x - Viewer.#clamp(x, left, right), y - Viewer.#clamp(y, top, bottom));
    };
    return this.#panes.reduce((best, pane) => (distance(pane) < distance(best) ? pane : best));
  }

  #middle(pane) {
    const { left, top } = pane.view.getBoundingClientRect();
    return [left + pane.size[0] / 2, top + pane.size[1] / 2];
  }

  #placeAt(pane, point, index = pane.indices[0]) {
    const { left, top } = pane.view.getBoundingClientRect();
    const { corner, size } = this.#pictures[index];
    return [left, top].map((edge, axis) => (point[axis] - edge - corner[axis]) / size[axis]);
  }

  // Sets the zoom, and moves the pictures so that `place` lies under `point` of the screen.
  #hold(pane, place, point, zoom = this.#zoom) {
    if (zoom !== this.#zoom) {
      this.#zoom = Viewer.#clamp(zoom, 1, Math.max(16 * this.#ownZoom(), 4));
      this.#draw();
    }
    const middle = this.#middle(pane), { size } = this.#pictures[pane.indices[0]];
    this.#centre = place.map((share, axis) => share + (middle[axis] - point[axis]) / size[axis]);
    this.#draw();
  }

  #zoomAt(zoom, point) {
    if (!this.#panes.length) return;
    const pane = point ? this.#paneAt(point) : this.#panes[0];
    const place = this.#placeAt(pane, point ?? this.#middle(pane));
    this.#hold(pane, place, point ?? this.#middle(pane), zoom);
    if (!point) this.#hold(pane, place, this.#middle(pane)); // The window has grown, so its middle has moved.
  }

  #toggleZoom(point) { this.#zoomAt(this.#zoom > 1 ? 1 : this.#closeZoom(), point); }

  #pan(right, down) {
    const pane = this.#panes[0], [x, y] = this.#middle(pane);
    this.#hold(pane, this.#placeAt(pane, [x + (right * pane.size[0]) / 5, y + (down * pane.size[1]) / 5]), [x, y]);
  }

  #moveWipe(share) {
    this.#wipe = Viewer.#clamp(share, 0, 1);
    this.#draw();
  }

  // Input

  #pick(kind, picture) {
    this.#endPicking(null);
    this.#stage.classList.add("picking");
    return new Promise((resolve) => (this.#picking = { kind, picture, resolve }));
  }

  #endPicking(result) {
    const picking = this.#picking;
    if (!picking) return;
    this.#picking = null;
    this.#stage.classList.remove("picking");
    this.#draw();
    picking.resolve(result);
  }

  // Where a point of the screen lies in the picture that is being drawn on, in pixels from its top left corner.
  #pixelAt(pane, point) {
    const { picture } = this.#picking, { width, height } = this.#pictures[picture];
    const place = this.#placeAt(pane, point, pane.indices.includes(picture) ? picture : pane.indices[0]);
    return [width, height].map((length, axis) => Viewer.#clamp(place[axis], 0, 1) * length);
  }

  #wheel(event) {
    if (!this.#panes.length || (event.deltaY > 0 && this.#zoom === 1 && !event.ctrlKey)) return; // The page scrolls.
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 33 : 1), point = [event.clientX, event.clientY];
    // A touchpad sends a pinch as the wheel with Ctrl, in much smaller steps.
    if (pixels) return this.#zoomAt(this.#zoom * Math.exp(-Viewer.#clamp(pixels * (event.ctrlKey ? 5 : 1), -200, 200) / 400), point);
    const pane = this.#paneAt(point);
    this.#hold(pane, this.#placeAt(pane, point), [point[0] - event.deltaX, point[1]]);
  }

  #fingers() {
    const points = [...this.#pointers.values()], [a, b = a] = points;
    return { point: [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2], spread: Math.hypot(a[0] - b[0], a[1] - b[1]) };
  }

  #startGesture(kind, moved) {
    const { point, spread } = this.#fingers(), pane = this.#paneAt(point);
    this.#gesture = { kind, moved, pane, point, spread, zoom: this.#zoom, place: this.#placeAt(pane, point) };
    if (this.#picking) Object.assign(this.#picking, { box: null, start: this.#pixelAt(pane, point) });
  }

  #press(event) {
    if (event.button || !this.#panes.length) return;
    this.#stage.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, [event.clientX, event.clientY]);
    if (this.#pointers.size > 1) return this.#startGesture("pan", true);
    const wipes = this.#shownMode === "wipe" && (this.#zoom === 1 || event.target.matches(".viewer-wipe"));
    this.#startGesture(this.#picking?.kind === "box" ? "box" : wipes ? "wipe" : "pan", false);
  }

  #move(event) {
    if (!this.#pointers.has(event.pointerId)) return;
    this.#pointers.set(event.pointerId, [event.clientX, event.clientY]);
    const gesture = this.#gesture, { pane } = gesture, { point, spread } = this.#fingers();
    gesture.moved ||= Math.hypot(point[0] - gesture.point[0], point[1] - gesture.point[1]) > Viewer.#TAP_PX;
    if (!gesture.moved || !this.#panes.includes(pane)) return;
    if (gesture.kind === "wipe") this.#moveWipe(0.5 + (point[0] - this.#middle(pane)[0]) / pane.size[0]);
    if (gesture.kind === "pan") this.#hold(pane, gesture.place, point, gesture.spread ? (gesture.zoom * spread) / gesture.spread : this.#zoom);
    if (gesture.kind === "box" && this.#picking?.start) {
      const [a, b] = [this.#picking.start, this.#pixelAt(pane, point)];
      const [x, y] = [0, 1].map((axis) => Math.floor(Math.min(a[axis], b[axis])));
      this.#picking.box = [x, y, Math.ceil(Math.max(a[0], b[0])) - x, Math.ceil(Math.max(a[1], b[1])) - y];
      this.#draw();
    }
  }

  #release(event) {
    if (!this.#pointers.delete(event.pointerId) || !this.#panes.length) return;
    if (this.#pointers.size) return this.#startGesture("pan", true);
    const { moved, pane, point } = this.#gesture, picking = this.#picking;
    if (event.type === "pointercancel" || !this.#panes.includes(pane)) return;
    if (picking?.box?.[2] && picking.box[3]) this.#endPicking(picking.box);
    else if (!moved && picking?.kind === "point") this.#endPicking(this.#pixelAt(pane, point).map((edge) => edge - 0.5));
    else if (!moved && !picking) this.#toggleZoom(point);
  }

  #key(event) {
    const isTyping = event.target.matches?.("input:not([type=range], [type=checkbox]), textarea, select");
    if (isTyping || event.target.closest?.("dialog") || event.ctrlKey || event.metaKey || event.altKey || !this.#panes.length || !this.#stage.clientWidth) return;
    const { modes, brightness, keys } = this.#options;
    // On a page that shares its keys with the viewer, the plain arrows belong to the page.
    const pans = event.shiftKey || (keys === this.element && event.target === keys && this.#zoom > 1);
    const actions = {
      "+": () => this.#zoomAt(this.#zoom * 1.5),
      "=": () => this.#zoomAt(this.#zoom * 1.5),
      "-": () => this.#zoomAt(this.#zoom / 1.5),
      0: () => this.fit(),
      z: () => this.#toggleZoom(),
      v: modes.length > 1 && (() => (this.mode = modes[(modes.indexOf(this.#mode) + 1) % modes.length])),
      x: this.#shownMode === "blink" && (() => { clearInterval(this.#blinkTimer); this.#blink(); }),
      ",": this.#shownMode === "wipe" && (() => this.#moveWipe(this.#wipe - 0.05)),
      ".": this.#shownMode === "wipe" && (() => this.#moveWipe(this.#wipe + 0.05)),
      "[": brightness && (() => (this.brightness /= Math.SQRT2)),
      "]": brightness && (() => (this.brightness *= Math.SQRT2)),
      arrowleft: pans && (() => this.#pan(-1, 0)),
      arrowright: pans && (() => this.#pan(1, 0)),
      arrowup: pans && (() => this.#pan(0, -1)),
      arrowdown: pans && (() => this.#pan(0, 1)),
      escape: this.#picking && (() => this.cancel()),
    };
    const action = actions[event.key.toLowerCase()];
    if (!action) return;
    event.preventDefault();
    action();
  }
}
