"use strict";
// What is drawn for one shape. A side is the default or the tuned config.

const PIPES = ["MTE2", "MTE1", "mac", "FIXPIPE", "vector"];
const SHADES = {
  "load A": "#2563c9", "load B": "#7fb0f5", "copy A": "#7c4dbd", "copy B": "#c0a3e8",
  mmad: "#12805c", "write-out": "#e07b1f", epilogue: "#c2417c", widen: "#e58fb6",
};
const NEARLY_OPAQUE = 0.99; // Plotly widens opaque bars to a whole pixel, which would hide short waits
const LABEL_PIXELS = 55; // a shaded stretch that is narrower gets no label
const GREYS = ["#8792a033", "#8792a077", "#8792a0bb", "#a8957a55", "#a8957aaa", "#8792a0"];

// Under a measured time, all that comes from the model is set apart in a box.
function sideCard(side, sides, point) {
  const stays = side.role === "default" && sides.at(-1).role !== "tuned", used = stays || side.role === "tuned";
  const traffic = Object.entries(side.traffic_bytes).map(([level, bytes]) => `${level.toUpperCase()} ${(bytes / 1e6).toFixed(1)} MB`);
  const time = (each, source, kind) => [html("span", { class: kind }, `${us(each)} µs `), tag(source), " "];
  const predicted = (kind) => html("div", {}, ...time(side.time_us, "predicted", kind), likely(...side.range_us, us));
  const modelled = [muted(`${side.limit} Traffic: ${traffic.join(", ")}.`), muted(...uncalibrated(side.uncalibrated.join(", ")))];
  const settings = [html("code", {}, side.settings), ...side.hazards.map((hazard) => muted(`Hazard ${hazard}.`))];
  const body = side.measured_us
    ? [html("div", {}, ...time(side.measured_us, "measured", "time")), ...settings,
      html("div", { class: "model" }, muted("The model's view, which was not measured:"), predicted(""), ...modelled)]
    : [predicted("time"), ...settings, ...modelled];
  return html("div", { class: `side ${used ? "tuned" : ""}` },
    html("div", {}, html("b", {}, stays ? "default, which stays" : side.role), `: ${side.kernel} `, used ? useTag(point) : ""), ...body);
}

function drawTimelines(sides) {
  const end = Math.max(...sides.map((side) => side.time_us));
  const pipes = PIPES.filter((pipe) => sides.some((side) => side.timeline.kinds.some((kind) => kind.pipe === pipe)));
  const layout = { barmode: "overlay", bargap: 0.22, shapes: [], annotations: [], height: 60 + 150 * sides.length };
  const labelShare = LABEL_PIXELS / byId("pictures").clientWidth;
  const traces = [], named = new Set(), views = zoomViews(sides, end);
  const opening = sides.some(({ timeline }) => leftOut(timeline).length) ? 1 : 0, range = [...views[opening]];
  sides.forEach(({ role, time_us, timeline }, place) => {
    const y = place ? `y${place + 1}` : "y", top = 1 - place / sides.length;
    layout[y.replace("y", "yaxis")] = {
      domain: [top - 1 / sides.length + 0.02, top - 0.16 / sides.length], fixedrange: true,
      type: "category", categoryarray: pipes, range: [pipes.length - 0.5, -0.5],
    };
    const title = `<b>${role}</b>, core ${timeline.core}: ${us(time_us)} µs predicted`;
    layout.annotations.push({ text: title, xref: "paper", x: 0, yref: `${y} domain`, y: 1, yanchor: "bottom", showarrow: false });
    const stretch = (x0, x1, more) => ({ xref: "x", yref: `${y} domain`, x0, x1, y0: 0, y1: 1, ...more });
    for (const [name, start, stop] of timeline.shaded) {
      const label = { text: stop - start > labelShare * range[1] ? name : "", font: { size: 11, color: color("muted") } };
      layout.shapes.push(stretch(start, stop, { type: "rect", fillcolor: color("grid"), line: { width: 0 }, layer: "below", label }));
    }
    layout.shapes.push(stretch(time_us, time_us, { type: "line", line: { width: 1.5, dash: "dot", color: color("ink") } }));
    for (const { label, pipe, steps, lengths } of timeline.kinds) {
      let start = 0;
      const group = label in SHADES ? label : "scales, bias, fill";
      traces.push({
        type: "bar", orientation: "h", yaxis: y, name: group, legendgroup: group, showlegend: !named.has(group),
        legendrank: PIPES.indexOf(pipe), marker: { color: SHADES[label] ?? "#e5b93c", opacity: NEARLY_OPAQUE },
        base: steps.map((step) => (start += step) / 1000), x: lengths.map((ns) => ns / 1000), y: steps.map(() => pipe),
        customdata: lengths, hovertemplate: `${label}: %{customdata} ns from %{base:.3f} µs<extra></extra>`,
      });
      named.add(group);
    }
  });
  [...byId("zoom").children].forEach((button, place) => {
    button.onclick = () => Plotly.relayout("timeline-plot", { "xaxis.range": [...views[place]] });
  });
  layout.xaxis = axis("predicted µs", { range, anchor: sides.length > 1 ? "y2" : "y" });
  const node = plot("timeline-plot", traces.sort((a, b) => a.legendrank - b.legendrank), layout);
  node.on("plotly_relayout", () => sayZoom(node.layout.xaxis.range, views, end));
  sayZoom(range, views, end);
}

function sayZoom([from, to], views, end) {
  const isZoomed = from > 0 || to < end;
  byId("zoomed").textContent = isZoomed ? `Zoomed in: ${us(Math.max(from, 0))} to ${us(Math.min(to, end))} µs of ${us(end)} µs.` : "";
  [...byId("zoom").children].forEach((button, place) => (button.ariaPressed = views[place][0] === from && views[place][1] === to));
}

const leftOut = (timeline) => timeline.shaded.filter(([name]) => name === "not shown");

// The whole run, its start and its end. An end is about 30 loads of one operand long.
function zoomViews(sides, end) {
  const { timeline, time_us } = sides.at(-1);
  const loads = Math.max(...timeline.kinds.filter((kind) => kind.pipe === "MTE2").map((kind) => kind.steps.length));
  const drawn = leftOut(timeline).reduce((sum, [, start, stop]) => sum - (stop - start), time_us);
  const span = Math.min(0.5, 30 / loads) * drawn, firstEnd = Math.min(...sides.map((side) => side.time_us));
  return [[0, 1.01 * end], [0, span], [firstEnd - span, end + 0.02 * span]];
}

function meter(role) {
  return (share) => {
    const bar = html("div", { style: `width: ${100 * Math.max(share, 0)}%` });
    return html("div", { class: `meter ${role}` }, bar);
  };
}

function breakdownTable(sides) {
  const end = Math.max(...sides.map((side) => side.time_us));
  const time = (each) => Math.max(each, 0).toFixed(2);
  const columns = sides.flatMap(({ role }) => [numberColumn(`${role}, µs`, time), textColumn("", meter(role))]);
  const row = (label, of) => [label, ...sides.flatMap((side) => [of(side), of(side) / end])];
  const parts = Object.entries(DATA.parts).filter(([part]) => part !== "reduce" || sides.some((side) => side.breakdown_us.reduce));
  const rows = parts.map(([part, label]) => row(label, (side) => side.breakdown_us[part]));
  return table([textColumn(""), ...columns], [...rows, row("total", (side) => side.time_us)]);
}

function bufferTable(sides) {
  const kibibytes = (bytes) => String(Math.round(bytes / 102.4) / 10);
  const columns = sides.flatMap(({ role }) => [numberColumn(`${role}, KiB`, kibibytes), textColumn("", meter(role))]);
  const rows = Object.entries(sides[0].buffers).map(([name, { available }]) => [
    name.toUpperCase(), available, ...sides.flatMap(({ buffers }) => [buffers[name].used, buffers[name].used / available]),
  ]);
  return table([textColumn(""), numberColumn("size, KiB", kibibytes), ...columns], rows);
}

function differenceTable(differences) {
  const lines = (text) => html("code", { class: "lines" }, text.replaceAll(", ", "\n").replaceAll("->", "\u2192"));
  const time = (each) => (Math.round(100 * each) / 100 + 0).toFixed(2);
  return table([textColumn("Change", lines), numberColumn("µs", time), numberColumn("Gain", percent)], differences);
}

// Places along an axis as shares of its length, with the stretches that hold no drawn tile shrunk to a gap.
function squeezed(spans) {
  const gap = Math.max(...spans.map(([, size]) => size)) / 2, places = new Map();
  let reached = 0, removed = 0;
  for (const [start, size] of [...spans].sort((a, b) => a[0] - b[0])) {
    removed += Math.max(start - reached - gap, 0);
    places.set(start, start - removed);
    reached = Math.max(reached, start + size);
  }
  return { length: reached - removed, at: (start) => places.get(start) };
}

// K slices of a tile are drawn as bands within it.
function tileMap({ role, tiles }, width) {
  const down = squeezed(tiles.tasks.map(([, , row, , rows]) => [row, rows]));
  const across = squeezed(tiles.tasks.map(([, , , col, , cols]) => [col, cols]));
  const [m, n, k] = [down.length, across.length, tiles.k];
  const height = Math.min(Math.max((20 * m) / tiles.tasks[0][4], 70), 320);
  const marks = tiles.tasks.flatMap(([core, round, row, col, rows, cols, from, to]) => {
    const [x, y, w, h] = [across.at(col) / n, (down.at(row) + (rows * from) / k) / m, cols / n, (rows * (to - from)) / k / m];
    const title = svg("title", {}, `core ${core}, round ${round + 1}: ${rows} x ${cols} at row ${row}, column ${col}; k ${from} to ${to}`);
    const fill = `hsl(${(core * 137.5) % 360} 55% ${round === tiles.rounds - 1 && round ? 60 : 80}%)`;
    const outline = { stroke: color("card"), "stroke-width": Math.min(w * width, h * height) > 3 ? 0.7 : 0 };
    const box = svg("rect", { x: `${100 * x}%`, y: `${100 * y}%`, width: `${100 * w}%`, height: `${100 * h}%`, fill, ...outline }, title);
    if (w * width < 13 || h * height < 11) return [box];
    const centre = { x: `${100 * (x + w / 2)}%`, y: `${100 * (y + h / 2)}%`, "text-anchor": "middle", "dominant-baseline": "central" };
    return [box, svg("text", { ...centre, "font-size": 10, fill: "#1d2733", "pointer-events": "none" }, core)];
  });
  const rounds = tiles.rounds > 1 ? `${tiles.rounds} rounds, the last darker` : "one round";
  const cut = tiles.shown < tiles.rounds ? `; the first and last ${tiles.shown / 2} are drawn, with a gap for the rest` : "";
  const caption = html("p", { class: "muted" }, `${role}: ${tiles.cores} cores, ${rounds}${cut}. M runs down, N across.`);
  return html("div", {}, svg("svg", { class: "tiles", height }, ...marks), caption);
}

function drawHeatMap({ base_m, base_n, cells, rules }, sides) {
  const cellsWhere = (value) => cells.map((row) => row.map(value));
  const best = Math.min(...cells.flat().filter((cell) => cell > 0));
  const grid = { type: "heatmap", x: base_n, y: base_m, hoverongaps: false, xgap: 1, ygap: 1 };
  const traces = [{
    ...grid, z: cellsWhere((cell) => (cell > 0 ? best / cell : null)), customdata: cells, colorscale: "Viridis",
    colorbar: { title: { text: "speed" }, tickformat: ".0%", thickness: 12, outlinewidth: 0 },
    hovertemplate: "base_m %{y}, base_n %{x}: %{customdata} µs, predicted<extra></extra>",
  }];
  rules.forEach((rule, place) => {
    const grey = GREYS[place % GREYS.length];
    traces.push({
      ...grid, z: cellsWhere((cell) => (cell === -1 - place ? 1 : null)), name: rule, showscale: false, marker: { color: grey },
      colorscale: [[0, grey], [1, grey]], hovertemplate: `base_m %{y}, base_n %{x}: breaks ${plain(rule)}<extra></extra>`,
    });
  });
  for (const { role, config } of sides) {
    const marker = { symbol: role === "default" ? "square-open" : "star", size: 13, color: "#d6293e", line: { width: role === "default" ? 2 : 0 } };
    traces.push({ name: role === "default" ? "default's tile" : role, x: [config.base_n], y: [config.base_m], mode: "markers", marker, hoverinfo: "skip" });
  }
  const side = (title, values) => axis(title, { showgrid: false, dtick: values.at(-1) > 256 ? 64 : 32, range: [values[0] / 2, values.at(-1) + values[0] / 2] });
  plot("heat-plot", traces, { xaxis: side("base_n", base_n), yaxis: side("base_m", base_m) });
}

// A few very slow trials would flatten the rest, so they are drawn as arrows at the top.
function drawProgress({ trials: progress, default_us: defaultTime, source }) {
  const [x, y, best] = [0, 1, 2].map((place) => progress.map((trial) => trial[place]));
  const usual = [...y].sort((a, b) => a - b)[Math.floor(0.75 * y.length)];
  const top = 1.25 * Math.max(usual, defaultTime);
  const marker = markers(color("tuned"), x.map(() => source === "measured"), 6);
  marker.symbol = marker.symbol.map((symbol, place) => (y[place] > top ? symbol.replace("circle", "triangle-up") : symbol));
  const trials = { x, y: y.map((time) => Math.min(time, top)), customdata: y, mode: "markers", marker };
  const traces = [
    { name: "trial", ...trials, hovertemplate: `trial %{x}: %{customdata} µs, ${source}<extra></extra>` },
    { name: "best so far", x, y: best, mode: "lines", line: { shape: "hv", color: color("gains") } },
  ];
  const level = { x: [x[0], x.at(-1)], y: [defaultTime, defaultTime], line: { dash: "dot", color: color("default") } };
  if (defaultTime) traces.push({ name: "default", mode: "lines", ...level });
  plot("progress-plot", traces, { xaxis: axis("trial"), yaxis: axis(`${source} µs`) });
}

function leaderboard({ pipes, fields, rows }, point) {
  const roles = (names) => html("span", {}, ...names.flatMap((name) => [name === "use this" ? useTag(point) || "in the table" : name, " "]));
  const columns = [
    textColumn("Role", roles), textColumn("Kernel"), textColumn("Times", tag), rangeColumn("Time, µs", us), rangeColumn("Gain", percent),
    ["Remarks", String, "remarks"], ...fields.map((field) => numberColumn(field)),
    ...pipes.map((head) => numberColumn(head, us)), numberColumn("Margin", percent),
  ];
  const cells = (row) => [
    row.roles.length ? row.roles : null, row.kernel, row.source, timeCell(row), gainCell(row), row.remarks, ...row.values, ...row.pipes, row.margin,
  ];
  const node = table(columns, rows.map(cells), "wraps");
  node.tBodies[0].rows[0].classList.add("marked");
  return sortable(node);
}

function drawPictures({ sides, heat, differences, point }) {
  byId("sides").replaceChildren(...sides.map((side) => sideCard(side, sides, point)));
  drawTimelines(sides);
  byId("breakdown").replaceChildren(breakdownTable(sides));
  byId("buffers").replaceChildren(bufferTable(sides));
  byId("changes").hidden = !differences.length;
  byId("differences").replaceChildren(differenceTable(differences));
  const maps = byId("tile-maps"), wide = sides.some(({ tiles }) => new Set(tiles.tasks.map((task) => task[3])).size > 40);
  maps.classList.toggle("stacked", wide);
  maps.replaceChildren(...sides.map(() => html("div", {})));
  const width = maps.firstChild.clientWidth;
  maps.replaceChildren(...sides.map((side) => tileMap(side, width)));
  drawHeatMap(heat, sides);
}

function drawShape(detail) {
  const { sides, notes, board, progress, point } = detail;
  byId("shape-notes").replaceChildren(...notes.map(warning));
  byId("pictures").hidden = byId("heat").hidden = !sides;
  byId("progress").hidden = byId("leaderboard").hidden = !board;
  if (sides) drawPictures(detail);
  byId("shape-gain").replaceChildren(...(point.gain ? [...gainWords(point), "."] : []));
  if (!board) return;
  drawProgress(progress);
  const over = (!isOverProfile(point) && point.gain_over) || "the default";
  const gains = board.rows.some((row) => row.gain !== null) ? ` Gains are over ${over}.` : "";
  byId("board-size").textContent =
    `The table's config comes first, then the fastest of ${board.size} trials, with the fields that vary.${gains} Click a heading to sort.`;
  byId("board").replaceChildren(leaderboard(board, point));
}
