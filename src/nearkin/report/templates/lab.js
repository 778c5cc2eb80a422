"use strict";
// Draws at the size of the screen, so that text stays legible. Users' words go in only through textContent.
const byId = (id) => document.getElementById(id);
const lab = JSON.parse(byId("data").textContent);
const [BLUE, RED, INK, GREY, FAINT] = ["#0072b2", "#d55e00", "#1f2933", "#5f6b76", "#d9dee3"];
const SHAPES = [
  "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0", "m0-4l3.8 6.6h-7.6z", "m-2.7-2.7h5.4v5.4h-5.4z", "m0-4l4 4-4 4-4-4z",
  "m0 4l3.8-6.6h-7.6z", "m-1.3-4h2.6v2.7h2.7v2.6h-2.7v2.7h-2.6v-2.7h-2.7v-2.6h2.7z", "m4 0l-6.6 3.8v-7.6z",
];
const [UP, DOWN] = [SHAPES[1], SHAPES[4]], RING = "m-6 0a6 6 0 1 0 12 0a6 6 0 1 0-12 0";
const SHADES = { underfits: "#eaf3f9", overfits: "#fcefe6" };
const MOST_CLASSES = 30;

const colour = (code) => lab.colours[code % lab.colours.length];
const shape = (code) => SHAPES[code % SHAPES.length];
const number = (value) => value.toLocaleString("en", { maximumSignificantDigits: 12, notation: Math.abs(value) < 1e10 ? "standard" : "scientific" });
const percent = (share) => `${number(100 * share)}%`;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const line = (points) => points.map((point, i) => (i ? "L" : "M") + point.join(" ")).join("");
const rows = [...lab.truth.keys()];

function add(parent, tag, attributes, text) {
  const element = document.createElementNS(byId("curves").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (text !== undefined) element.textContent = text;
  return parent.appendChild(element);
}

function ticks(low, high) {
  const rough = (high - low) / 6, power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((factor) => factor * power >= rough) * power, first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step + 0);
}

function padded(values) {
  const low = Math.min(...values), high = Math.max(...values), margin = (high - low) / 16 || 1;
  return { low: low - margin, high: high + margin };
}

// Clears a chart and draws its axes. An axis has a low and a high end, and may bring its own ticks and format.
function chart(id, xAxis, yAxis, ownHeight) {
  const svg = byId(id), width = Math.max(200, Math.floor(svg.getBoundingClientRect().width));
  const height = ownHeight ?? Math.round(Math.min(width * 0.72, 350));
  svg.replaceChildren();
  svg.setAttribute("height", height);
  const text = (axis, value) => (axis.format ?? number)(value);
  const share = (axis, value) => (value - axis.low) / (axis.high - axis.low);
  const top = 8, bottom = height - 22, right = width - 14, y = (value) => bottom - (bottom - top) * share(yAxis, value);
  const downs = yAxis.ticks ?? ticks(yAxis.low, yAxis.high);
  const labels = downs.map((value) => add(svg, "text", { y: y(value) + 4, "text-anchor": "end" }, text(yAxis, value)));
  const left = 10 + Math.max(0, ...labels.map((label) => label.getComputedTextLength()));
  const x = (value) => left + (right - left) * share(xAxis, value);
  const behind = add(svg, "g", {});
  for (const label of labels) label.setAttribute("x", left - 6);
  for (const value of downs) add(svg, "path", { d: line([[left, y(value)], [right, y(value)]]), stroke: "#1f293312" });
  let reached = -Infinity;
  for (const value of xAxis.ticks ?? ticks(xAxis.low, xAxis.high)) {
    const label = add(svg, "text", { x: x(value), y: bottom + 16, "text-anchor": "middle" }, text(xAxis, value));
    const half = label.getComputedTextLength() / 2;
    if (x(value) - half < Math.max(reached + 8, 0) || x(value) + half > width) label.remove();
    else reached = x(value) + half;
  }
  add(svg, "path", { d: line([[left, top], [left, bottom], [right, bottom]]), stroke: FAINT, fill: "none" });
  const box = { x: left, y: top, width: right - left, height: bottom - top };
  // An inner svg clips what is drawn on it.
  const area = add(svg, "svg", { ...box, viewBox: Object.values(box).join(" ") });
  return { svg, behind, area, box, x, y };
}

function picture(across, up, height) {
  byId("picture-across").textContent = across.name;
  byId("picture-up").textContent = up.name;
  return chart("picture", across, up, height);
}

function key(id, entries) {
  byId(id).replaceChildren(...entries.map(([name, look]) => {
    const entry = document.createElement("span");
    add(add(entry, "svg", { width: 20, height: 14, viewBox: "-10 -7 20 14", "aria-hidden": true }), "path", look);
    entry.append(name);
    return entry;
  }));
}

// A row that no model has learned from is pale. Gives the rows that have a place.
function drawRows(area, size, place) {
  const placed = rows.filter((row) => lab.columns.every((column) => column.points[row] !== null)), paths = new Map();
  for (const row of placed) {
    const look = 2 * (lab.classes ? lab.truth[row] : 0) + (lab.turns[row] <= lab.sizes[size]);
    paths.set(look, `${paths.get(look) ?? ""}M${place(row).join(" ")}${shape(look >> 1)}`);
  }
  for (const [look, d] of [...paths].sort(([a], [b]) => (a % 2) - (b % 2))) {
    add(area, "path", { d, fill: colour(look >> 1), "fill-opacity": look % 2 ? 0.9 : 0.25, stroke: "white", "stroke-width": 0.5 });
  }
  const notes = size < lab.sizes.length - 1 ? ["Pale rows were only tested."] : [];
  if (placed.length < rows.length) notes.push(`${counted(rows.length - placed.length, "row")} with a missing value cannot be drawn.`);
  byId("picture-note").textContent = notes.join(" ");
  return new Set(placed);
}

function drawRegions(area, box, runs) {
  const [across, up] = lab.columns, paths = new Map();
  for (let i = 0, cell = 0; i < runs.length; i += 2) {
    for (const end = cell + runs[i + 1]; cell < end; ) {
      const start = cell % across.steps, length = Math.min(end - cell, across.steps - start);
      const strip = `M${start - 0.5} ${Math.floor(cell / across.steps) - 0.5}h${length}v1h${-length}z`;
      paths.set(runs[i], (paths.get(runs[i]) ?? "") + strip);
      cell += length;
    }
  }
  const scale = `scale(${box.width / (across.steps - 1)} ${-box.height / (up.steps - 1)})`;
  const model = add(area, "g", { class: "model", transform: `translate(${box.x} ${box.y + box.height}) ${scale}` });
  for (const [code, d] of paths) add(model, "path", { d, fill: colour(code), opacity: 0.065 });
}

function drawPlane(size, frame) {
  const [across, up] = lab.columns, { area, box } = picture(across, up);
  const place = (row) => [box.x + box.width * across.points[row], box.y + box.height * (1 - up.points[row])];
  for (const runs of frame.surfaces ?? []) drawRegions(area, box, runs);
  const placed = drawRows(area, size, place), ring = { fill: "none", stroke: INK, "stroke-width": 1.2 };
  for (const row of frame.wrong ?? []) {
    if (placed.has(row)) add(area, "path", { ...ring, class: "wrong", d: `M${place(row).join(" ")}${RING}` });
  }
  const names = lab.classes.map((name, code) => [name, { d: `M0 0${shape(code)}`, fill: colour(code) }]);
  key("picture-key", [...names.slice(0, MOST_CLASSES), ["wrong when tested", { ...ring, d: `M0 0${RING}` }]]);
}

// Marks at the edge for whatever leaves the scale, with the note that explains them.
function markOffScale(svg, box, points, noteId, what) {
  const outside = points.filter(([, y]) => y < box.y || y > box.y + box.height);
  for (const [x, y, fill] of outside) {
    const d = y < box.y ? `M${x} ${box.y + 1}${UP}` : `M${x} ${box.y + box.height - 1}${DOWN}`;
    add(svg, "path", { class: "off-scale", d, fill: fill ?? RED, stroke: INK });
  }
  if (outside.length) byId(noteId).append(` A triangle at the edge marks ${what} off the scale.`);
}

function drawCurve(size, frame) {
  const [across] = lab.columns, { svg, area, box, y } = picture(across, { name: lab.target, ...padded(lab.truth) });
  drawRows(area, size, (row) => [box.x + box.width * across.points[row], y(lab.truth[row])]);
  const farthest = [];
  for (const heights of frame.surfaces ?? []) {
    const points = heights.map((h, i) => [box.x + (box.width * i) / (across.steps - 1), Math.max(-1e4, Math.min(1e4, y(h)))]);
    add(area, "path", { class: "model", d: line(points), stroke: RED, "stroke-width": 1.8, opacity: 0.7, fill: "none" });
    points.sort(([, a], [, b]) => a - b);
    farthest.push(points[0], points.at(-1));
  }
  markOffScale(svg, box, farthest, "picture-note", "where a line is farthest");
}

function drawScatter(size, frame) {
  const { low, high } = padded(lab.truth);
  const { svg, area, box, x, y } = picture({ name: `actual ${lab.target}`, low, high }, { name: "predicted", low, high });
  add(area, "path", { d: line([[x(low), y(low)], [x(high), y(high)]]), stroke: INK });
  const points = (frame.predicted ?? []).map((height, row) => [x(lab.truth[row]), Math.max(-1e4, Math.min(1e4, y(height)))]);
  add(area, "path", { d: points.map((point) => `M${point.join(" ")}${shape(0)}`).join(""), fill: RED, "fill-opacity": 0.5 });
  markOffScale(svg, box, points, "picture-note", "a prediction that is");
}

function drawClasses(size, frame) {
  const [sizes, wrong] = [rows, frame.wrong ?? []].map((some) => {
    const counts = lab.classes.map(() => 0);
    for (const row of some) counts[lab.truth[row]]++;
    return counts;
  });
  const shown = [...lab.classes.keys()].slice(0, MOST_CLASSES), classes = { name: "", low: shown.length, high: 0, ticks: [] };
  const errors = { name: "share of its rows that are wrong when tested", low: 0, high: 1, format: percent };
  const { svg, x, y } = picture(errors, classes, 30 + 42 * shown.length);
  for (const code of shown) {
    const name = add(svg, "text", { class: "name", x: x(0) + 4, y: y(code) + 14 }, `${number(wrong[code])} of ${number(sizes[code])}: ${lab.classes[code]}`);
    add(name, "title", {}, lab.classes[code]);
    add(svg, "rect", { x: x(0), y: y(code) + 20, width: x(wrong[code] / (sizes[code] || 1)) - x(0), height: 14, fill: RED });
  }
  key("picture-key", []);
  if (shown.length < lab.classes.length) byId("picture-note").textContent = `It has the first ${MOST_CLASSES} classes.`;
}

function drawErrors(size, value) {
  // A wild error leaves by the top rather than flatten the rest.
  const known = (errors) => errors.filter((error) => error !== null), tested = known(lab.test[size]);
  const all = [...known(lab.train[size]), ...tested, ...known(lab.test.at(-1))], count = lab.values.length;
  const high = 1.06 * Math.min(Math.max(...all), Math.max(1.5 * lab.baseline, 1.5 * Math.min(...tested))) || 1;
  const least = Math.min(...all), low = least - (high - least) / 20;
  const { svg, behind, area, box, x, y } = chart(
    "curves",
    { low: -0.5, high: count - 0.5, ticks: [...lab.values.keys()], format: (place) => lab.values[place] },
    { low, high, format: lab.classes ? percent : undefined },
  );
  const entries = [];
  for (const [verdict, fill] of Object.entries(SHADES)) {
    const first = lab.verdicts[size].indexOf(verdict), last = lab.verdicts[size].lastIndexOf(verdict);
    if (first < 0) continue;
    add(behind, "rect", { ...box, x: x(first - 0.5), width: x(last + 0.5) - x(first - 0.5), fill });
    entries.push([verdict, { d: "M-8-6h16v12h-16z", fill, stroke: FAINT }]);
  }
  add(area, "path", { id: "marker", d: `M${x(value)} ${box.y}v${box.height}`, stroke: INK, opacity: 0.5 });
  const curves = [["training", lab.train[size], { stroke: BLUE, "stroke-dasharray": "5 3" }], ["test", lab.test[size], { stroke: RED }]];
  if (size < lab.sizes.length - 1) {
    curves.push([`test, with ${number(lab.sizes.at(-1))} rows`, lab.test.at(-1), { stroke: GREY, "stroke-dasharray": "2 2" }]);
  }
  const marks = curves.flatMap(([, errors, look], index) => {
    const points = errors.map((error, place) => (error === null ? null : [x(place), Math.max(y(error), -1e4)]));
    add(area, "path", { ...look, d: line(points.filter(Boolean)), fill: "none", "stroke-width": 2.2 });
    if (index < 2 && points[value]) add(area, "circle", { cx: x(value), cy: points[value][1], r: 5.5, fill: look.stroke, stroke: "white" });
    return points.filter(Boolean).map((point) => [...point, look.stroke]);
  });
  key("curves-key", [...curves.map(([label, , look]) => [label, { ...look, d: "M-9 0h18", "stroke-width": 2 }]), ...entries]);
  markOffScale(svg, box, marks, "curves-note", "an error that is");
}

function show() {
  const size = byId("size").valueAsNumber, value = byId("value").valueAsNumber, frame = lab.frames[size][value];
  for (const [id, text] of [["value", lab.values[value]], ["size", number(lab.sizes[size])]]) {
    byId(`${id}-shown`).textContent = text;
    byId(id).setAttribute("aria-valuetext", text);
  }
  const bold = document.createElement("b"), isFitted = "test" in frame;
  bold.textContent = frame.verdict;
  const errors = isFitted ? ` The ${lab.errorName} is ${frame.train} on training rows and ${frame.test} on test rows.` : "";
  byId("verdict").replaceChildren(bold, `${errors} ${frame.reason}`);
  const weighted = lab.isWeighted ? ", by the rows' weights" : "", tested = `${number(rows.length)} test rows`;
  const found = frame.wrong ? `${number(frame.wrong.length)} of ${tested} are wrong: an error of` : `On all ${tested}, the RMSE is`;
  byId("picture-errors").textContent = isFitted ? `${found} ${frame.test}${weighted}.` : "";
  for (const id of ["picture-note", "curves-note"]) byId(id).textContent = "";
  ({ regions: drawPlane, points: drawPlane, curve: drawCurve, scatter: drawScatter, classes: drawClasses })[lab.kind](size, frame);
  drawErrors(size, value);
}

for (const id of ["value", "size"]) byId(id).addEventListener("input", show);
for (const event of ["resize", "pageshow"]) addEventListener(event, show);
show();
