"use strict";
// What all charts share. They take their colours from the style sheet, so they follow the reader's dark mode.

const color = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const faint = (name) => `${color(name)}30`;

function axis(title, more = {}) {
  const style = { gridcolor: color("grid"), zeroline: false, automargin: true, minorloglabels: "complete" };
  return { title: { text: title, standoff: 6 }, ...style, ...more };
}

const markers = (color, measured, size = 5) => ({
  color,
  size,
  symbol: measured.map((each) => (each ? "circle" : "circle-open")),
});

// Plotly's own legend covers a narrow chart and takes the mouse wheel, so the legend is text above the chart.
function legend(traces) {
  const signs = { star: "\u2605", "square-open": "\u25a1", "line-ns-open": "|" };
  const sign = ({ mode, marker, fill }) => (fill || !mode ? "\u25a0" : signs[marker?.symbol] ?? (mode === "markers" ? "\u25cf" : "\u2501"));
  const key = (trace) => html("i", { style: `color: ${trace.marker?.color ?? trace.fillcolor ?? trace.line.color}` }, sign(trace));
  const named = traces.filter((trace) => trace.name && trace.showlegend !== false);
  return html("div", { class: "legend" }, ...named.map((trace) => html("span", {}, key(trace), trace.name)));
}

// A mouse drags to zoom and double-clicks to go back. A finger always scrolls the page.
function plot(id, traces, layout) {
  const node = byId(id);
  const common = {
    margin: { l: 50, r: 14, t: 10, b: 40 },
    font: { family: "system-ui, sans-serif", size: 12, color: color("ink") },
    paper_bgcolor: color("card"),
    plot_bgcolor: color("card"),
    showlegend: false,
    hovermode: "closest",
    dragmode: matchMedia("(any-pointer: coarse)").matches ? false : "zoom",
  };
  if (node.previousElementSibling?.className === "legend") node.previousElementSibling.remove();
  node.before(legend(traces));
  const unnamed = traces.map(({ name, ...trace }) => ({ ...trace, name: "" }));
  Plotly.newPlot(node, unnamed, { ...common, ...layout }, { responsive: true, displayModeBar: false, scrollZoom: false, showTips: false });
  return node;
}
