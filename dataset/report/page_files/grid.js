// All pairs, as pictures or as a table. Only those that have been scrolled to are in the document.

const grid = {
  BATCH: 60,
  element: byId("view-pairs"),
  end: make("div.end"),
  list: [],
  made: 0,

  start() {
    this.observer = new IntersectionObserver(([{ isIntersecting }]) => isIntersecting && this.grow(), { rootMargin: "900px" });
    addEventListener("beforeprint", () => this.element.hidden || this.grow(Infinity));
  },

  /** Returns whether it shows the same as last time, in which case as many pairs are there again. */
  show() {
    const address = addressWith({}), isSame = address === this.address, isTable = here.layout === "table";
    const count = isSame ? this.made : 0, words = filtersInWords();
    Object.assign(this, { address, list: filteredItems(), made: 0, body: make(isTable ? "tbody" : "div.cards") });
    const files = data.items.filter(({ isFile }) => isFile).length;
    const total = counted(data.items.length - files, "pair") + (files ? ` and ${counted(files, "lone file")}` : "");
    const shown = make("p", { id: "shown" }, words ? [make("b", {}, `${this.list.length.toLocaleString("en")} of ${total}`), `, filtered by ${words}`] : make("b", {}, total));
    fill(this.element,
      make("div.bar", {}, shown, this.sorter(), this.layouts(isTable)),
      isTable ? make("div.scroll", {}, make("table", { id: "table" }, this.head(), this.body)) : this.body,
      !this.list.length && make("p.nothing", {}, "No pair passes these filters."),
      isTable && make("p.quiet", {}, "A dash means “not measurable”, never zero. The shift and its PSNR ceiling are the source's, before any registration."),
      this.end);
    this.grow(Math.max(count, this.BATCH));
    return isSame;
  },

  grow(count = this.BATCH) {
    const added = this.list.slice(this.made, this.made + count);
    for (const item of added) this.body.append(here.layout === "table" ? this.row(item) : this.card(item));
    this.made += added.length;
    this.observer.disconnect(); // Observing anew tells whether the end is still in view.
    if (this.made < this.list.length) this.observer.observe(this.end);
  },

  sorter() {
    const figures = data.figures.flatMap(({ key, title }) => [[`${title}, lowest first`, key], [`${title}, highest first`, `-${key}`]]);
    const orders = [["In the source's order", ""], ["Worst first", "findings"], ["By id", "id"], ["By scene", "scene"], ...figures];
    const onchange = ({ target }) => { go({ sort: target.value }); byId("sort").focus(); };
    return make("select", { id: "sort", ariaLabel: "Order", onchange }, orders.map(([title, key]) => new Option(title, key, false, key === here.sort)));
  },

  layouts(isTable) {
    const link = (title, layout) => make("a", { href: addressWith({ layout }), ariaCurrent: String(Boolean(layout) === isTable) }, title);
    return make("nav.switch", { ariaLabel: "Layout" }, link("Grid", null), link("Table", "table"));
  },

  card(item) {
    const named = [here.sort?.replace(/^-/, ""), here.figure].map(figureIndex).find((index) => index >= 0);
    const split = rulings.isLeftOut(item) ? LEFT_OUT : item.split;
    return make(`a.card.${split === LEFT_OUT ? "out" : ""}`, { href: addressWith({ pair: item.id }) },
      halves(item),
      make("span.caption", {}, make("b", { title: item.id }, item.id), make("span.quiet", {}, named >= 0 && `${figure(figureOf(item, named))} · `, split !== "no split" && split)),
      make("span.tags", {}, tagsOf(item)));
  },

  head() {
    const cell = (title, key, kind = "") => {
      const ariaSort = { [key]: "ascending", [`-${key}`]: "descending" }[here.sort] ?? null;
      return make(`th.${kind}`, { ariaSort }, make("a", { href: addressWith({ sort: here.sort === key ? `-${key}` : key }) }, title));
    };
    return make("thead", {}, make("tr", {},
      cell("Id", "id"), cell("Scene", "scene"), cell("Split", "split"), cell("Findings", "findings"),
      data.figures.map(({ title, key }) => cell(title, key, "number"))));
  },

  row(item) {
    const link = make("a", { href: addressWith({ pair: item.id }), title: item.id }, item.id), reason = reasonsLeftOut.get(item.id)?.reason;
    return make("tr", { onclick: ({ target }) => target === link || link.click() },
      make("td.name", {}, link), make("td.name", { title: item.scene ?? "" }, make("span", {}, item.scene)),
      make("td", {}, rulings.isLeftOut(item) ? LEFT_OUT : item.split),
      make("td", {}, make("span.tags", {}, tagsOf(item)), reason && make("div.reason", {}, reason)),
      data.figures.map((_, index) => make("td.number", {}, figure(figureOf(item, index)))));
  },
};

/** A pair in one small picture: the left half of its input and the right half of its target. */
function halves(item) {
  const roles = ["input", "target"].filter((role) => hasPicture(item, role));
  const pictures = roles.map((role) => make("img", { loading: "lazy", alt: "", draggable: false, src: thumbnail(item, role) }));
  return make("span.halves", {}, roles.length ? pictures : make("span", {}, reasonsLeftOut.get(item.id)?.reason ?? "No picture"));
}
