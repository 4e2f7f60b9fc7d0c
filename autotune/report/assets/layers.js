"use strict";
// What is drawn for layers: the strips of the answer, time and gain against m, and the roofline.

const sourcesOf = (layer) => [...new Set(layer.measured.map((each) => (each ? "measured" : "predicted")))].join(" and ");

// Bars over log m: up where the layer gains, down where it loses, flat where the default stays.
function strip(layer, highest) {
  const first = layer.m[0], last = layer.m.at(-1);
  const x = (m) => (100 * Math.log(m / first)) / Math.log((last + 1) / first);
  const bars = layer.ranges.map(([low, high, verdict, gain]) => {
    const height = verdict in COLORS ? Math.max(3, (28 * Math.abs(gain)) / highest) : 2;
    const box = { x: `${x(low)}%`, width: `${Math.max(x(high + 1) - x(low), 0.3)}%`, y: 32 - height, height };
    const title = svg("title", {}, `m ${low} to ${high}: ${verdict === "no-default" ? "no default" : percent(gain)}`);
    return svg("rect", { ...box, fill: COLORS[verdict] ?? "#c5ccd5" }, title);
  });
  const inner = [4, 16, 64, 256, 1024, 4096, 16384, 65536].filter((m) => x(m) > 8 && x(m) < 86);
  const label = (m, at, anchor) => svg("text", { class: "label", x: `${at}%`, y: 45, "text-anchor": anchor }, m);
  const labels = [label(first, 0, "start"), ...inner.map((m) => label(m, x(m), "middle"))];
  return svg("svg", {}, ...bars, ...labels, last > first ? label(last, 100, "end") : "");
}

function logAxis(title, low, high) {
  const ticks = [];
  for (let tick = 1; tick <= high; tick *= high / low > 300 ? 4 : 2) if (tick >= low) ticks.push(tick);
  return axis(title, { type: "log", tickvals: ticks.length > 1 ? ticks : [low, high], tickformat: "d" });
}

function drawLayer(layer) {
  const { m, time, measured, likely } = layer;
  const xaxis = () => logAxis("m (tokens)", m[0], m.at(-1));
  const line = (name, y, color, unit) => ({
    name, x: m, y, mode: "lines+markers", line: { color, width: 1.5 },
    marker: markers(color, measured, m.length > 100 ? 3 : 6),
    customdata: measured.map((each) => (each ? "measured" : "predicted")),
    hovertemplate: `m %{x}: %{y:.2f}${unit}, %{customdata}<extra>${name}</extra>`,
  });
  const edge = (factor, more) => ({
    x: m, y: time.map((each, place) => (measured[place] ? each : each * factor)),
    mode: "lines", line: { width: 0 }, hoverinfo: "skip", showlegend: false, ...more,
  });
  const band = likely ? [edge(likely[0]), edge(likely[1], { fill: "tonexty", fillcolor: "#2563c922" })] : [];
  const breaks = () => ({
    name: "table's breaks", x: layer.breaks, y: layer.breaks.map(() => 0.02), yaxis: "y2", mode: "markers",
    marker: { symbol: "line-ns-open", size: 9, color: "#b7791f" }, hovertemplate: "a new entry from m %{x}<extra></extra>",
  });
  const yaxis2 = () => ({ overlaying: "y", range: [0, 1], visible: false, fixedrange: true });
  const lines = [line("default", layer.default, COLORS.default, " µs"), line("tuned", time, COLORS.tuned, " µs")];
  plot("time-plot", [...band, ...lines, breaks()], {
    xaxis: xaxis(), yaxis: axis(`${sourcesOf(layer)} µs`, Math.max(...time) > 4 * Math.min(...time) ? { type: "log", dtick: "D2" } : {}), yaxis2: yaxis2(),
  });
  const gains = time.map((each, place) => layer.default[place] && 100 * gainOf(layer.default[place], each));
  const top = Math.max(5, ...gains);
  plot("gain-plot", [{ ...line("gain", gains, COLORS.gains, "%"), fill: "tozeroy", fillcolor: "#12805c22" }, breaks()], {
    xaxis: xaxis(), yaxis2: yaxis2(),
    yaxis: axis(`${sourcesOf(layer)} gain`, { ticksuffix: "%", range: [Math.min(0, ...gains) - 0.08 * top, 1.08 * top] }),
  });
}

function drawRoofline() {
  const layers = DATA.layers.filter((layer) => layer.roofline);
  const intensities = layers.flatMap((layer) => layer.roofline.intensity);
  const roofs = new Map(layers.map(({ soc, roofline }) => [`${soc}, ${roofline.peak} TOP/s`, roofline]));
  const traces = [...roofs].map(([name, { peak, bandwidth }]) => {
    const ridge = peak / bandwidth;
    const x = [Math.min(ridge / 4, ...intensities) / 1.5, ridge, Math.max(ridge * 4, ...intensities) * 1.5];
    const y = x.map((each) => Math.min(peak, each * bandwidth));
    return { name: `${plain(name)}, ${bandwidth} TB/s`, x, y, mode: "lines", line: { color: "#1d2733", width: 1.5 } };
  });
  for (const { name, m, time, measured, roofline } of layers) {
    traces.push({
      name: plain(name.slice(0, 40)), showlegend: layers.length <= 12, mode: "markers",
      x: roofline.intensity, y: m.map((each, place) => (each * roofline.operations_per_m) / time[place] / 1e6),
      marker: markers(undefined, measured, m.length > 20 ? 4 : 9),
      text: m.map((each, place) => `${plain(name)}, m ${each}, ${measured[place] ? "measured" : "predicted"}`),
      hovertemplate: "%{text}: %{y:.1f} TOP/s<extra></extra>",
    });
  }
  plot("roofline-plot", traces, {
    xaxis: axis("operations for each byte of input", { type: "log", dtick: 1 }),
    yaxis: axis("TOP/s (hollow: predicted; solid: measured)", { type: "log", dtick: "D2" }),
  });
}
