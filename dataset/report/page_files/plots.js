// Strip plots: a dot for every pair, in a row for each split. One path holds a row's dots, so that thousands stay quick.

const PLOT = { width: 360, left: 62, right: 304, row: 38, foot: 22 };

/** Round limits around the values, and about four ticks. */
function axisAround(values) {
  const [low, high] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
  const rough = Math.max(high - low, 0.02 * Math.abs(high), 1e-3) / 4, decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find((factor) => decade * factor >= rough);
  const first = Math.floor(low / step), count = Math.floor(high / step) + 1 - first;
  return {
    ticks: Array.from({ length: count + 1 }, (_, index) => Number(((first + index) * step).toPrecision(10))),
    place: (value) => PLOT.left + ((PLOT.right - PLOT.left) * (value / step - first)) / count,
  };
}

function stripPlot(title, index) {
  const strips = [...SPLITS, "no split"]
    .map((split) => [split, data.items.filter((item) => item.split === split && figureOf(item, index) !== null)])
    .filter(([, inside]) => inside.length);
  if (!strips.length) return null;
  const { ticks, place } = axisAround(strips.flatMap(([, inside]) => inside.map((item) => figureOf(item, index))));
  const height = PLOT.row * strips.length, dots = [];
  const rows = strips.map(([split, inside], row) => {
    const y = PLOT.row * (row + 0.5), mean = inside.reduce((sum, item) => sum + figureOf(item, index), 0) / inside.length;
    // Steps of the golden ratio spread the dots evenly over the row's height.
    const own = inside.map((item, number) => ({ item, x: place(figureOf(item, index)), y: y + 24 * (((0.5 + 0.618034 * number) % 1) - 0.5) }));
    dots.push(own);
    const d = own.map((dot) => `M${dot.x.toFixed(1)} ${dot.y.toFixed(1)}h0`).join("");
    return [
      shape("text", { x: 0, y: y + 4 }, split),
      shape("path", { class: `dots ${split}`, d, "stroke-width": inside.length > 1000 ? 2 : inside.length > 150 ? 3.5 : 6 }),
      shape("line", { class: "mean", x1: place(mean), x2: place(mean), y1: y - 15, y2: y + 15 }),
      shape("text", { class: "value", x: PLOT.width, y: y + 4 }, figure(mean)),
    ];
  });
  const rules = ticks.map((tick) => [
    shape("line", { class: "rule", x1: place(tick), x2: place(tick), y1: 0, y2: height }),
    shape("text", { class: "tick", x: place(tick), y: height + 14 }, String(tick)),
  ]);
  const ring = shape("circle", { r: 0 }), readout = make("span.quiet");
  const plot = shape("svg", { class: "plot", viewBox: `0 0 ${PLOT.width} ${height + PLOT.foot}`, role: "img", "aria-label": `${title}, by split` }, rules, rows, ring);
  const nearest = (event) => {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(plot.getScreenCTM().inverse());
    const distance = (dot) => Math.hypot(dot.x - x, dot.y - y), best = dots.flat().reduce((a, b) => (distance(b) < distance(a) ? b : a));
    return distance(best) < 12 ? best : null;
  };
  const mark = (dot) => {
    for (const [name, value] of Object.entries({ cx: dot?.x ?? 0, cy: dot?.y ?? 0, r: dot ? 5 : 0 })) ring.setAttribute(name, value);
    readout.textContent = dot ? `${figure(figureOf(dot.item, index))} in ${dot.item.id}` : "";
    plot.style.cursor = dot ? "pointer" : "";
  };
  plot.onpointermove = (event) => mark(nearest(event));
  plot.onpointerleave = () => mark(null);
  plot.onclick = (event) => nearest(event) && go({ view: "pairs", sort: data.figures[index].key, pair: nearest(event).item.id });
  return make("figure", {}, make("figcaption.caption", {}, make("b", {}, title), readout), plot);
}
