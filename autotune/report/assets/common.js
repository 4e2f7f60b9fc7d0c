"use strict";
// Users' text reaches the page through text nodes only, and Plotly, which reads tags, through plain().

const DATA = JSON.parse(document.getElementById("data").textContent);
const COLORS = { tuned: "#2563c9", default: "#8792a0", gains: "#12805c", loses: "#c2410c", grid: "#edf0f3" };

const byId = (id) => document.getElementById(id);
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const us = (time) => time.toFixed(time < 100 ? 2 : 1);
const percent = (share) => `${(Math.round(1000 * share) / 10 + 0).toFixed(1)}%`;
const gainOf = (defaultTime, time) => (defaultTime ? 1 - time / defaultTime : null);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (name, attributes, ...children) => filled(document.createElement(name), attributes, children);
const svg = (name, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);
const tag = (source) => html("span", { class: `tag ${source}` }, source);

// A column is [head, format, class]; the format makes a cell's content of its value.
const textColumn = (head, format = String) => [head, format, ""];
const numberColumn = (head, format = String) => [head, format, "number"];

function table(columns, rows) {
  const cell = (value, place) => {
    const [, format, kind] = columns[place];
    const sortKey = value === null ? { "data-value": "" } : typeof value === "number" ? { "data-value": value } : {};
    return html("td", { class: kind, ...sortKey }, value === null ? "" : format(value));
  };
  const heads = html("tr", {}, ...columns.map(([head, , kind]) => html("th", { class: kind }, head)));
  const body = rows.map((row) => html("tr", {}, ...row.map(cell)));
  return html("table", {}, html("thead", {}, heads), html("tbody", {}, ...body));
}

function sortable(node) {
  node.classList.add("sortable");
  const heads = [...node.tHead.rows[0].cells];
  heads.forEach((head, place) => {
    head.tabIndex = 0;
    head.onkeydown = (event) => event.key === "Enter" && head.click();
    head.onclick = () => {
      const sign = head.ariaSort === "ascending" ? -1 : 1;
      for (const each of heads) each.ariaSort = null;
      head.ariaSort = sign > 0 ? "ascending" : "descending";
      const key = ({ cells }) => cells[place].dataset.value ?? cells[place].textContent.trim();
      const compare = (a, b) => (isNaN(a - b) ? a.localeCompare(b, "en", { numeric: true }) : a - b);
      const order = (a, b) => (a === "" || b === "" ? (a === "") - (b === "") : sign * compare(a, b));
      node.tBodies[0].append(...[...node.tBodies[0].rows].sort((a, b) => order(key(a), key(b))));
    };
  });
  return node;
}

function axis(title, more = {}) {
  const style = { gridcolor: COLORS.grid, zeroline: false, automargin: true, minorloglabels: "complete" };
  return { title: { text: title, standoff: 6 }, ...style, ...more };
}

function plot(id, traces, layout) {
  const common = {
    margin: { l: 55, r: 10, t: 30, b: 40 },
    font: { family: "system-ui, sans-serif", size: 12, color: "#1d2733" },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    hovermode: "closest",
  };
  const buttons = [["toImage", "zoom2d", "pan2d", "resetScale2d"]];
  Plotly.newPlot(id, traces, { ...common, ...layout }, { responsive: true, displaylogo: false, modeBarButtons: buttons });
}

const markers = (color, measured, size = 5) => ({
  color,
  size,
  symbol: measured.map((each) => (each ? "circle" : "circle-open")),
});
