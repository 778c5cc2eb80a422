"use strict";
// Draws at the size of the screen, so that text stays legible. Users' words go in only through textContent.
const byId = (id) => document.getElementById(id);
const lab = JSON.parse(byId("data").textContent);
const [BLUE, RED, INK, FAINT] = ["#0072b2", "#d55e00", "#1f2933", "#d9dee3"];
const SHAPES = [
  "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0", "m0-4l3.8 6.6h-7.6z", "m-2.7-2.7h5.4v5.4h-5.4z", "m0-4l4 4-4 4-4-4z",
  "m0 4l3.8-6.6h-7.6z", "m-1.3-4h2.6v2.7h2.7v2.6h-2.7v2.7h-2.6v-2.7h-2.7v-2.6h2.7z", "m4 0l-6.6 3.8v-7.6z",
];
const MOST_NAMED = 24, MOST_POINTS = 1000;
const VERDICTS = {
  underfits: ["Underfitting.", "The model is too simple to follow the pattern."],
  good: ["A good fit.", "No other value does clearly better on new rows."],
  overfits: ["Overfitting.", "The model follows accidents of its training rows."],
  worse: ["Not the best.", "Another value does clearly better on new rows."],
  "": ["Too few rows.", "This value needs more training rows."],
};

const colour = (code) => lab.colours[code % lab.colours.length];
const shape = (code) => SHAPES[code % SHAPES.length];
const number = (value, digits) => value.toLocaleString("en", { maximumSignificantDigits: digits });
const percent = (share) => `${number(100 * share, 4)}%`;
const errorText = (error) => (lab.classes ? `${(100 * error).toFixed(1)}%` : number(error, 4));
const line = (points) => points.map((point, i) => (i ? "L" : "M") + point.join(" ")).join("");

function add(parent, tag, attributes, text) {
  const element = document.createElementNS(byId("curves").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (text !== undefined) element.textContent = text;
  return parent.appendChild(element);
}

function ticks(low, high, most) {
  const rough = (high - low) / most, power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((factor) => factor * power >= rough) * power, first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step + 0);
}

function padded(values) {
  const low = Math.min(...values), high = Math.max(...values), margin = (high - low) / 16 || 1;
  return [low - margin, high + margin];
}

// Clears a chart and draws its axes. An axis has a name, low and high, and may bring its own ticks and format.
function chart(id, xAxis, yAxis, leastHeight = 0) {
  const svg = byId(id), width = Math.max(280, Math.round(svg.getBoundingClientRect().width));
  const height = Math.max(leastHeight, Math.round(Math.min(width * 0.78, 380)));
  svg.replaceChildren();
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  const text = (axis, value) => (axis.format ? axis.format(value) : number(value, 12));
  const top = 8, bottom = height - 42, right = width - 20, y = (value) => bottom - (bottom - top) * share(yAxis, value);
  const share = (axis, value) => (value - axis.low) / (axis.high - axis.low);
  const downs = yAxis.ticks ?? ticks(yAxis.low, yAxis.high, 6);
  const labels = downs.map((value) => add(svg, "text", { y: y(value) + 4, "text-anchor": "end" }, text(yAxis, value)));
  const left = (yAxis.name ? 28 : 10) + Math.max(...labels.map((label) => label.getComputedTextLength()));
  const x = (value) => left + (right - left) * share(xAxis, value);
  for (const label of labels) label.setAttribute("x", left - 6);
  for (const value of downs) add(svg, "path", { d: line([[left, y(value)], [right, y(value)]]), stroke: "#edf0f2" });
  let reached = -Infinity;
  for (const value of xAxis.ticks ?? ticks(xAxis.low, xAxis.high, 6)) {
    const label = add(svg, "text", { x: x(value), y: bottom + 16, "text-anchor": "middle" }, text(xAxis, value));
    const half = label.getComputedTextLength() / 2;
    if (x(value) - half < reached + 8 || x(value) + half > width) label.remove();
    else reached = x(value) + half;
  }
  const centred = { class: "name", "text-anchor": "middle" };
  add(svg, "text", { ...centred, x: (left + right) / 2, y: height - 6 }, xAxis.name);
  add(svg, "text", { ...centred, transform: `translate(12 ${(top + bottom) / 2}) rotate(-90)` }, yAxis.name);
  add(svg, "path", { d: line([[left, top], [left, bottom], [right, bottom]]), stroke: FAINT, fill: "none" });
  const box = { x: left, y: top, width: right - left, height: bottom - top };
  // An inner svg clips what is drawn on it.
  const area = add(svg, "svg", { ...box, viewBox: Object.values(box).join(" ") });
  return { svg, area, box, x, y };
}

function key(id, entries) {
  byId(id).replaceChildren(...entries.slice(0, MOST_NAMED).map(([name, look]) => {
    const entry = document.createElement("span");
    add(add(entry, "svg", { width: 20, height: 12, viewBox: "-7 -4.2 14 8.4" }), "path", look);
    entry.append(name);
    return entry;
  }));
}

// The rows in use are the first ones, and in random order.
function drawRows(area, size, place) {
  const paths = new Map();
  for (let row = 0; row < Math.min(lab.sizes[size], MOST_POINTS); row++) {
    if (lab.columns.some((column) => column.points[row] === null)) continue;
    const code = lab.classes ? lab.truth[row] : 0;
    paths.set(code, `${paths.get(code) ?? ""}M${place(row).join(" ")}${shape(code)}`);
  }
  const look = lab.classes ? { stroke: "white", "stroke-width": 0.5 } : { "fill-opacity": 0.6 };
  for (const [code, d] of paths) add(area, "path", { ...look, d, fill: colour(code) });
}

function drawRegions(size, value) {
  const [across, up] = lab.columns, { area, box } = chart("picture", across, up);
  const runs = lab.frames[size][value] ?? [], paths = new Map();
  for (let i = 0, cell = 0; i < runs.length; i += 2) {
    for (const end = cell + runs[i + 1]; cell < end; ) {
      const start = cell % across.steps, length = Math.min(end - cell, across.steps - start);
      const strip = `M${start - 0.5} ${Math.floor(cell / across.steps) - 0.5}h${length}v1h${-length}z`;
      paths.set(runs[i], (paths.get(runs[i]) ?? "") + strip);
      cell += length;
    }
  }
  const scale = `scale(${box.width / (across.steps - 1)} ${-box.height / (up.steps - 1)})`;
  const transform = `translate(${box.x} ${box.y + box.height}) ${scale}`;
  for (const [code, d] of paths) add(area, "path", { d, transform, fill: colour(code), opacity: 0.24 });
  drawRows(area, size, (row) => [box.x + box.width * across.points[row], box.y + box.height * (1 - up.points[row])]);
  key("picture-key", lab.classes.map((name, code) => [name, { d: `M0 0${shape(code)}`, fill: colour(code) }]));
}

function drawCurve(size, value) {
  const [across] = lab.columns, [low, high] = padded(lab.truth);
  const { area, box, y } = chart("picture", across, { name: lab.target, low, high });
  drawRows(area, size, (row) => [box.x + box.width * across.points[row], y(lab.truth[row])]);
  const near = (height) => Math.max(-1e4, Math.min(1e4, y(height)));
  const points = (lab.frames[size][value] ?? []).map((h, i) => [box.x + (box.width * i) / (across.steps - 1), near(h)]);
  add(area, "path", { d: line(points), stroke: RED, "stroke-width": 2.5, fill: "none", "stroke-linejoin": "round" });
}

function drawScatter(size, value) {
  const [low, high] = padded(lab.truth), tested = lab.truth.slice(lab.sizes.at(-1));
  const { area, x, y } = chart("picture", { name: lab.target, low, high }, { name: "predicted", low, high });
  add(area, "path", { d: line([[x(low), y(low)], [x(high), y(high)]]), stroke: INK });
  const dots = (lab.frames[size][value] ?? []).map((height, row) => `M${x(tested[row])} ${y(height)}${shape(0)}`);
  add(area, "path", { d: dots.join(""), fill: RED, "fill-opacity": 0.6 });
}

function drawClasses(size, value) {
  const names = lab.classes.slice(0, MOST_NAMED), format = (code) => names[code];
  const classes = { name: "", low: names.length - 0.5, high: -0.5, ticks: [...names.keys()], format };
  const errors = { name: "rows wrong", low: 0, high: 1, format: percent };
  const { area, x, y } = chart("picture", errors, classes, 50 + 20 * names.length);
  const height = Math.min(22, 0.38 * (y(1) - y(0)));
  lab.classErrors[size][value].forEach((own, side) => own.slice(0, MOST_NAMED).forEach((error, code) => {
    const bar = { x: x(0), y: y(code) + (side - 1) * height, width: x(error ?? 0) - x(0), height };
    add(area, "rect", { ...bar, fill: side ? RED : BLUE });
  }));
  const square = `M0 0${shape(2)}`;
  key("picture-key", [["training", { d: square, fill: BLUE }], ["test", { d: square, fill: RED }]]);
}

function drawErrors(size, value) {
  // One scale for every number of rows; a wild error leaves by the top rather than flatten the rest.
  const known = (errors) => errors.flat().filter((error) => error !== null);
  const all = known([...lab.train, ...lab.test]), tested = known(lab.test.at(-1));
  const usual = Math.max(2.5 * Math.min(...tested), 1.5 * tested[0]);
  const high = 1.06 * Math.min(Math.max(...all), lab.classes ? 1 : usual) || 1, count = lab.values.length;
  const least = Math.min(...all), low = least - (high - least) / 20;
  const name = lab.isOrdered ? `${lab.meaning} (simple to flexible)` : lab.meaning;
  const { area, box, x, y } = chart(
    "curves",
    { name, low: -0.5, high: count - 0.5, ticks: [...lab.values.keys()], format: (place) => lab.values[place] },
    { name: lab.errorName, low, high, format: lab.classes ? percent : undefined },
  );
  add(area, "path", { id: "marker", d: `M${x(value)} ${box.y}v${box.height}`, stroke: INK, opacity: 0.5 });
  const curves = [["training", lab.train[size], { stroke: BLUE, "stroke-dasharray": "5 3" }], ["test", lab.test[size], { stroke: RED }]];
  if (size < lab.sizes.length - 1) {
    curves.push([`test, with ${number(lab.sizes.at(-1), 9)} rows`, lab.test.at(-1), { stroke: "#9aa5b1", "stroke-dasharray": "2 2" }]);
  }
  curves.forEach(([, errors, look], index) => {
    const points = errors.map((error, place) => (error === null ? null : [x(place), Math.max(y(error), -1e4)]));
    add(area, "path", { ...look, d: line(points.filter(Boolean)), fill: "none", "stroke-width": 2.2 });
    if (index < 2 && points[value]) {
      add(area, "circle", { cx: x(value), cy: Math.max(points[value][1], box.y), r: 5.5, fill: look.stroke, stroke: "white" });
    }
  });
  key("curves-key", curves.map(([label, , look]) => [label, { ...look, d: "M-7 0h14", "stroke-width": 1.8 }]));
}

function show() {
  const size = byId("size").valueAsNumber, value = byId("value").valueAsNumber;
  byId("value-shown").textContent = lab.values[value];
  byId("value").setAttribute("aria-valuetext", lab.values[value]);
  byId("size-shown").textContent = number(lab.sizes[size], 9);
  byId("size").setAttribute("aria-valuetext", lab.sizes[size]);
  const both = (train, test) => `${lab.errorName} is ${errorText(train)} on training rows and ${errorText(test)} on test rows.`;
  const [word, reason] = VERDICTS[lab.verdicts[size][value]], bold = document.createElement("b");
  const [train, test] = [lab.train[size][value], lab.test[size][value]];
  bold.textContent = word;
  byId("verdict").replaceChildren(bold, ` ${reason}`, test === null ? "" : ` The ${both(train, test)}`);
  const own = lab.columns.length ? lab.pictureErrors[size][value] : [null];
  byId("picture-errors").textContent = own.includes(null) ? "" : `Its own ${both(...own)}`;
  ({ regions: drawRegions, curve: drawCurve, scatter: drawScatter, classes: drawClasses })[lab.kind](size, value);
  drawErrors(size, value);
}

for (const id of ["value", "size"]) byId(id).addEventListener("input", show);
for (const event of ["resize", "pageshow"]) addEventListener(event, show);
show();
