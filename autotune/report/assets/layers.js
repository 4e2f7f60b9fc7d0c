"use strict";
// What is drawn for layers: the strips of gain, time and gain against m, and the roofline.

const PALETTE = ["#3b82f6", "#e07b1f", "#1fa67a", "#d6455d", "#9a6fd8", "#b0896b", "#e06fb8", "#8792a0", "#b3a81e", "#22aec4"];
const MOST_IN_LEGEND = 12;

const sourceAt = (layer, place) => (layer.measured[place] ? "measured" : "predicted");
const sourcesOf = (layer) => [...new Set(layer.m.map((_, place) => sourceAt(layer, place)))].join(" and ");
const gainsOf = (layer) => layer.time_us.map((time, place) => gainOf(layer.default_us[place], time));

// The gain at each point, over log m. A loss has its own colour, and where the default stays there is a flat line.
function strip(layer, highest) {
  const first = layer.m[0], last = layer.m.at(-1), gains = gainsOf(layer);
  const x = (m) => (100 * Math.log(m / first)) / Math.log((last + 1) / first);
  const y = (gain) => 1 - Math.abs(gain ?? 0) / highest;
  const areas = layer.ranges.map(([low, high, verdict, mean]) => {
    const own = layer.m.flatMap((m, place) => (low <= m && m <= high ? [[m, gains[place]], [m + 1, gains[place]]] : []));
    const outline = [[low, 0], ...(own.length ? own : [[low, mean], [high + 1, mean]]), [high + 1, 0]];
    const paint = `var(--${verdict === "gains" || verdict === "loses" ? verdict : "edge"})`;
    const points = outline.map(([m, gain]) => `${x(m).toFixed(2)},${y(gain).toFixed(3)}`).join(" ");
    return svg("polygon", { points, style: `fill: ${paint}; stroke: ${paint}` });
  });
  const inner = [4, 16, 64, 256, 1024, 4096, 16384, 65536].filter((m) => x(m) > 8 && x(m) < 80);
  const label = (m, at, anchor) => svg("text", { class: "label", x: `${at}%`, y: 54, "text-anchor": anchor }, m);
  const labels = [label(first, 0, "start"), ...inner.map((m) => label(m, x(m), "middle")), last > first ? label(last, 100, "end") : ""];
  const drawing = svg("svg", { viewBox: "0 0 100 1", preserveAspectRatio: "none", width: "100%", height: 42, overflow: "visible" }, ...areas);
  return svg("svg", {}, svg("title", {}, `The full height is a gain of ${percent(highest)}`), drawing, ...labels);
}

function logAxis(title, low, high) {
  const ticks = [];
  for (let tick = 1; tick <= high; tick *= high / low > 100 ? 4 : 2) if (tick >= low) ticks.push(tick);
  return axis(title, { type: "log", tickvals: ticks.length > 1 ? ticks : [low, high], tickformat: "d" });
}

function drawLayer(layer, onClick) {
  const { m, time_us, measured } = layer, gains = gainsOf(layer), hasDefault = gains.some((gain) => gain !== null);
  const line = (name, y, paint, format, [lows, highs] = []) => ({
    name, x: m, y, mode: "lines+markers", line: { color: color(paint), width: 1.5 },
    marker: markers(color(paint), measured, m.length > 100 ? 3 : 6), hoverinfo: "text",
    text: y.map((each, place) => each !== null &&
      `m ${m[place]}, ${sourceAt(layer, place)}<br>${name}: ${format(each)} ${lows ? rangeText(lows[place], highs[place], format) : ""}`),
  });
  const band = (y, paint, [lows, highs]) => {
    const edge = (ends) => ({ x: m, y: ends.map((end, place) => end ?? y[place]), mode: "lines", line: { width: 0 }, hoverinfo: "skip" });
    return lows.some(Boolean) ? [edge(lows), { ...edge(highs), name: "likely range", fill: "tonexty", fillcolor: faint(paint) }] : [];
  };
  const breaks = () => layer.breaks.length ? [{
    name: "a new entry", x: layer.breaks, y: layer.breaks.map(() => 0.02), yaxis: "y2", mode: "markers", hoverinfo: "skip",
    marker: { symbol: "line-ns-open", size: 9, color: color("caution") },
  }] : [];
  const draw = (id, traces, yaxis) => {
    const yaxis2 = { overlaying: "y", range: [0, 1], visible: false, fixedrange: true };
    const node = plot(id, [...traces, ...breaks()], { xaxis: logAxis("m", m[0], m.at(-1)), yaxis, yaxis2 });
    node.on("plotly_click", ({ points }) => onClick(points[0].x));
  };
  byId("layers").hidden = m.length === 1;
  byId("gain").hidden = !hasDefault;
  if (m.length === 1) return;
  const over = hasDefault ? `Gains are over ${layer.gain_over || "the default"}. ` : "";
  byId("layer-doubts").replaceChildren(over, ...uncalibrated(layer.uncalibrated));
  const timeRange = [layer.low_us, layer.high_us], gainRange = [layer.gain_low, layer.gain_high], inUs = (time) => `${us(time)} µs`;
  const defaults = hasDefault ? [line("default", layer.default_us, "default", inUs)] : [];
  const scale = Math.max(...time_us) > 4 * Math.min(...time_us) ? { type: "log", dtick: "D2" } : {};
  draw("time-plot", [...band(time_us, "tuned", timeRange), ...defaults, line("tuned", time_us, "tuned", inUs, timeRange)], axis(`${sourcesOf(layer)} µs`, scale));
  if (!hasDefault) return;
  const all = [gains, ...gainRange].flat(), top = Math.max(0.05, ...all);
  const range = [Math.min(0, ...all) - 0.08 * top, 1.08 * top];
  draw("gain-plot", [...band(gains, "gains", gainRange), line("gain", gains, "gains", percent, gainRange)], axis(`${sourcesOf(layer)} gain`, { tickformat: ".0%", range }));
}

// Draws a line at the chosen m, or none.
function markM(m) {
  const line = { type: "line", x0: m, x1: m, yref: "paper", y0: 0, y1: 1, line: { width: 1, dash: "dot", color: color("ink") } };
  for (const node of [byId("time-plot"), byId("gain-plot")]) {
    if (node.offsetParent) Plotly.relayout(node, { shapes: m ? [{ ...line }] : [] });
  }
}

function drawRoofline() {
  const layers = DATA.layers.filter((layer) => layer.roofline);
  byId("roofline").hidden = !layers.length;
  if (!layers.length) return;
  const intensities = layers.flatMap((layer) => layer.roofline.intensity);
  const roofs = new Map(layers.map(({ soc, roofline }) => [`${soc}, ${roofline.peak} TOP/s`, roofline]));
  const traces = [...roofs].map(([name, { peak, bandwidth }]) => {
    const ridge = peak / bandwidth;
    const x = [Math.min(ridge / 4, ...intensities) / 1.5, ridge, Math.max(ridge * 4, ...intensities) * 1.5];
    const y = x.map((each) => Math.min(peak, each * bandwidth));
    return { name: `${name}, ${bandwidth} TB/s`, x, y, mode: "lines", line: { color: color("ink"), width: 1.5 }, hoverinfo: "skip" };
  });
  layers.forEach((layer, number) => {
    const { name, m, time_us, measured, roofline } = layer;
    const rate = (times, place) => times[place] && (m[place] * roofline.operations_per_m) / times[place] / 1e6;
    const range = (place) => rangeText(rate(layer.high_us, place), rate(layer.low_us, place), (each) => each.toFixed(1));
    traces.push({
      name: name.slice(0, 40), showlegend: layers.length <= MOST_IN_LEGEND, mode: "markers", hoverinfo: "text",
      x: roofline.intensity, y: m.map((_, place) => rate(time_us, place)),
      marker: markers(PALETTE[number % PALETTE.length], measured, m.length > 20 ? 4 : 9),
      text: m.map((each, place) => `${plain(name)}, m ${each}, ${sourceAt(layer, place)}<br>${rate(time_us, place).toFixed(1)} TOP/s ${range(place)}`),
    });
  });
  plot("roofline-plot", traces, {
    xaxis: axis("operations for each byte of input", { type: "log", dtick: 1 }),
    yaxis: axis("TOP/s", { type: "log", dtick: "D2" }),
  });
}
