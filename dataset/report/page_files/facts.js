// What is known about one pair beside its findings: decisions, figures, maps and its chart.

const BALANCES = { chart: "on the chart's greys", "as-shot": "as the target was shot", daylight: "for daylight", unchanged: "unchanged" };
const STATES = { waiting: ["not applied yet", "warning"], stale: ["stale", "error"] };

/** One decision. The summary names its pairs; the view of a pair names only the others. */
function decisionRow(decision, item = null) {
  const ids = decision.ids.filter((id) => id !== item?.id), options = optionsOf(decision);
  return make("li", {},
    make("span", {}, tag(decision.action, `decided.${decision.state}`), " ", joined(ids.map(pairLink), ", "), options && make("span.quiet", {}, ` ${options}`)),
    make("span", {}, decision.why, " ", make("span.quiet.date", {}, decision.date), " ",
      STATES[decision.state] && tag(...STATES[decision.state]), " ", editor.buttonsFor(decision)));
}

function decisionList(item) {
  const decisions = rulings.byId.get(item.id);
  return decisions && make("section", {}, make("h3", {}, `Decisions about ${item.id}`), make("ul.rows.stacked", {}, decisions.map((each) => decisionRow(each, item))));
}

function factsOf(item) {
  const triple = (values) => values && `${values.map((value) => figure(value, 2)).join(", ")} (R, G, B)`;
  const figures = item.isFile ? [] : data.figures.map(({ title, isPlotted }, index) => [title, (isPlotted || figureOf(item, index) !== null) && figure(figureOf(item, index))]);
  const files = [
    [item.isFile ? "File" : "Input", item.input],
    ["Target", item.target],
    ["Size", item.size && `${item.size.join(" × ")}${item.registered ? ", registered" : ""}`],
    ["Light drift", item.drift_rgb_ev && `${triple(item.drift_rgb_ev)}, by ${item.drift_method}`],
    ["Transmission", triple(item.transmission_rgb)],
    ["White balance", BALANCES[item.balance]],
    ["Chart", item.layout],
    ["Light", item.temperature_k && `${Math.round(item.temperature_k / 10) * 10} K`],
    ["Matrix", item.held_out_delta_e && `${item.matrix_source ?? "camera"}'s; ΔE00 ${figure(item.held_out_delta_e)} held out, camera ${figure(item.camera_delta_e)}`],
  ];
  const list = (name, facts) => make(name, {}, facts.filter(([, value]) => value).map(([title, value]) => [make("dt", {}, title), make("dd", {}, value)]));
  return [
    figures.length > 0 && make("section", {}, make("h3", {}, "Figures"), list("dl.figures", figures)),
    make("section", {}, make("h3", {}, "Files"), list("dl.facts", files)),
    make("section.maps", {}, mapsOf(item)),
  ];
}

function mapsOf(item) {
  const map = (kind, ...caption) => hasPicture(item, kind) &&
    make("figure", {}, make("img", { alt: "", loading: "lazy", src: thumbnail(item, kind) }), make("figcaption", {}, caption));
  const [chart, seen] = item.patches ?? [];
  return [
    map("input-crop", "Input, at full resolution"),
    map("target-crop", "Target, at full resolution"),
    map("residual", make("i.scale"), `Shift left after registration, 0 to ${figure(item.residual_scale_px, 1)} px. Grey: no match. Red: moved.`),
    map("transmission", make("i.scale"), `${data.mapCaption || "The degradation"}, from none to all`),
    seen && make("figure.wide", {}, patchesOf(data.charts[chart].map(([name, wanted], index) => [name, seen.substr(7 * index, 7), wanted]), item.faults),
      make("figcaption", {}, "The chart as developed, with the reference inset")),
  ];
}

/** A chart, from each patch's name, colour and reference colour. */
function patchesOf(patches, faults = {}) {
  return make("div.patches", {}, patches.map(([name, seen, wanted]) => {
    const inset = make("i"), patch = make(`div.${faults[name] ? "faulty" : ""}`, { title: faults[name] ? `${name}: ${faults[name]}` : name }, inset);
    [patch.style.backgroundColor, inset.style.backgroundColor] = [seen, wanted];
    return patch;
  }));
}
