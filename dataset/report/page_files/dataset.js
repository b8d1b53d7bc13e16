// The dataset as the last run left it: pairs, findings and pictures. page_data.py writes what is read here.

const data = JSON.parse(byId("data").textContent);
const embedded = JSON.parse(byId("embedded").textContent);
const SEVERITIES = ["error", "warning", "note"];
const SPLITS = ["train", "val", "test"];
const LEFT_OUT = "left out";

for (const item of data.items) if (!item.isFile) item.scene ??= item.id;

/** By id: pairs, files that are in no pair, and targets of the dataset that an audit was compared against. */
const items = new Map([...data.others.map((other) => ({ ...other, isOther: true })), ...data.items].map((item) => [item.id, item]));
const reasonsLeftOut = new Map(data.leftOut.map((entry) => [entry.name, entry]));
const targetOf = (id) => items.get(id)?.digests?.[1] || id;
/** By the two targets, which several pairs may share. */
const matches = new Map(data.matches.map((match) => [match.ids.map(targetOf).join("\n"), match]));

/* A case is one question for a person: the findings of one check about one pair, or about two pairs that may show one
 * place. It is { item, check, severity, findings, other }. The list has the worst first. */
const cases = makeCases();
const casesById = new Map();
for (const each of cases) for (const item of [each.item, each.other]) if (item && (item === each.item || each.isShared)) addTo(casesById, item.id, each);

function makeCases() {
  const made = new Map();
  const add = (finding, id, otherId) => {
    const [item, other] = [items.get(id), items.get(otherId)], key = [id, finding.check, otherId].join("\n");
    if (!item) return;
    const { check, severity, value, threshold, ids } = finding;
    const excess = Math.abs(threshold && value ? Math.log(Math.abs(value / threshold)) : value ?? 0);
    if (!made.has(key)) made.set(key, { item, other, check, severity, excess, findings: [], isShared: ids.length > 1 });
    made.get(key).findings.push(finding);
  };
  for (const finding of data.findings.filter(({ is_general }) => !is_general)) {
    const links = finding.links.filter((link) => link.every((id) => items.has(id)));
    for (const link of links) {
      const isReversed = finding.ids.length === 1 ? link[1] === finding.ids[0] : items.get(link[0]).isOther;
      add(finding, ...(isReversed ? [...link].reverse() : link));
    }
    if (!links.length) for (const id of finding.ids.length ? finding.ids : finding.files) add(finding, id);
  }
  const rank = ({ findings: [first], severity, check }) =>
    (first.ruling === "mended" ? 1.5 : 10 * Boolean(first.ruling)) + 2 * SEVERITIES.indexOf(severity) + (check !== "leak");
  return [...made.values()].sort((a, b) => rank(a) - rank(b) || (a.check > b.check) - (a.check < b.check) || b.excess - a.excess);
}

const casesOf = (item) => casesById.get(item.id) ?? [];
const hasPicture = (item, kind) => Boolean(item.kinds & (1 << data.kinds.indexOf(kind)));

/** The address of a file among the report's pictures. */
function pictureFile(kind, file, query = {}) {
  if (embedded) return embedded[`${kind}/${file}`];
  const path = `${kind}/${encodeURIComponent(file)}`;
  return data.server ? `pictures/${path}?${new URLSearchParams({ ...query, v: data.server.version })}` : `${data.folder}/${path}`;
}

const thumbnail = (item, kind, query = {}) => pictureFile(kind, `${item.key ?? item.id}.jpg`, { id: item.id, ...query });

/** One frame as the viewer takes it, or null if the page has no picture of it. */
function frameOf(item, role, label, isOriginal = false) {
  if (!hasPicture(item, role)) return null;
  const [width, height] = (isOriginal ? role === "input" && item.inputSize : (item.isRendered || role === "input") && item.size) || [];
  const frame = { label, width, height, src: thumbnail(item, role), full: item.full?.[Number(role === "target")] };
  const isReleased = data.isRelease && SPLITS.includes(item.split);
  if (!data.server || item.isOther || !(isReleased || (data.server.canRepeat && !data.isRig))) return frame;
  const query = new URLSearchParams({ id: item.id, v: data.server.version, ...(isOriginal && { original: 1 }) });
  return {
    ...frame,
    ...(isOriginal && { src: `pictures/${role}/original?${query}` }),
    part: (box, step) => `frames/${role}/${box}/${step}?${query}`,
    measure: async (signal) => (await fetch(`frames/${role}/size?${query}`, { signal })).json(),
  };
}

// Geometry. A matrix is a list of nine numbers, row by row. Decisions and findings count in the input file's pixels.

const IDENTITY = [1, 0, 0, 0, 1, 0, 0, 0, 1];

/** From the pixels that are shown to the input file's, or undefined if that is not known. */
const toInput = (item) => (item.toInput === 1 ? IDENTITY : item.toInput);

function project(m, [x, y]) {
  const w = m[6] * x + m[7] * y + m[8];
  return [(m[0] * x + m[1] * y + m[2]) / w, (m[3] * x + m[4] * y + m[5]) / w];
}

/** The inverse, up to a factor that `project` cancels. */
function inverse([a, b, c, d, e, f, g, h, i]) {
  return [e * i - f * h, c * h - b * i, b * f - c * e, f * g - d * i, a * i - c * g, c * d - a * f, d * h - e * g, b * g - a * h, a * e - b * d];
}

/** The smallest box of whole pixels around the box [x, y, w, h] after a transform. */
function movedBox(matrix, [x, y, w, h]) {
  const edges = [[x, y], [x + w, y], [x, y + h], [x + w, y + h]].map(([u, v]) => project(matrix, [u - 0.5, v - 0.5]));
  const low = [0, 1].map((axis) => Math.floor(Math.min(...edges.map((edge) => edge[axis])) + 0.501));
  const high = [0, 1].map((axis) => Math.ceil(Math.max(...edges.map((edge) => edge[axis])) + 0.499));
  return [...low, high[0] - low[0], high[1] - low[1]];
}
