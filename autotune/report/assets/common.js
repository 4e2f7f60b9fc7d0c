"use strict";
// Users' text reaches the page through text nodes only, and Plotly, which reads tags, through plain().

const DATA = JSON.parse(document.getElementById("data").textContent);

const byId = (id) => document.getElementById(id);
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const us = (time) => time.toFixed(time < 100 ? 2 : time < 1e5 ? 1 : 0);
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
const muted = (...children) => html("div", { class: "muted" }, ...children);
const warning = (text) => html("p", { class: "warning" }, text);
const uncalibrated = (marks) => (marks ? [html("span", { class: "tag doubt" }, "uncalibrated"), ` ${marks}`] : []);

// A figure's range in words, or "" where it has none.
const rangeText = (low, high, format) => (low === null || high === null || !(low || high) ? "" : `(likely ${format(low)} to ${format(high)})`);
const likely = (low, high, format) => html("span", { class: "likely" }, rangeText(low, high, format));

// A column is [head, format, class]; the format makes a cell's content of its value.
// A value that is a list is sorted by its first item.
const textColumn = (head, format = String) => [head, format, ""];
const numberColumn = (head, format = String) => [head, format, "number"];
const rangeColumn = (head, format) =>
  numberColumn(head, ([value, low, high]) => html("span", {}, format(value), " ", likely(low, high, format)));
const timeCell = (row) => (row.time_us === null ? null : [row.time_us, row.low_us, row.high_us]);
const gainCell = (row) => (row.gain === null ? null : [row.gain, row.gain_low, row.gain_high]);

function table(columns, rows, kind = "") {
  const cell = (value, place) => {
    const [head, format, kind] = columns[place], key = Array.isArray(value) ? value[0] : value;
    const sortKey = key === null ? { "data-value": "" } : typeof key === "number" ? { "data-value": key } : {};
    return html("td", { class: kind, "data-label": head, ...sortKey }, ...(value === null || value === "" ? [] : [format(value)]));
  };
  const heads = html("tr", {}, ...columns.map(([head, , kind]) => html("th", { class: kind }, head)));
  const body = rows.map((row) => html("tr", {}, ...row.map(cell)));
  return html("table", { class: kind }, html("thead", {}, heads), html("tbody", {}, ...body));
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
