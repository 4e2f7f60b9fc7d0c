"use strict";
// Fills the page in. The chosen layer and m live in the URL alone, and everything that depends on them is drawn from there.

const LAYERS = DATA.layers;
const inOrder = (shapes) => [...shapes].sort((a, b) => a.layer - b.layer || a.m - b.m);
const DETAILS = inOrder(DATA.details);
// In the URL a layer goes by its name, with its number if another has that name too.
const KEYS = LAYERS.map(({ name }, place) => (LAYERS.some((other, at) => other.name === name && at !== place) ? `${name} #${place + 1}` : name));

let drawn = {}; // the layer and the detail whose charts are on the page
let isTyping = false; // the keystrokes of one m make one step of the history

const hashOf = (layer, m) => `#${new URLSearchParams({ layer: KEYS[layer], m })}`;
const firstM = (layer) => DATA.details.find((each) => each.layer === layer)?.m ?? LAYERS[layer].m.at(-1);

// 1024, "1,024" and " 1 024 " are one number. Anything else is null.
function wholeNumber(text) {
  const digits = text.normalize("NFKC").trim();
  return /^(\d{1,12}|\d{1,3}([, _]\d{3}){1,3})$/.test(digits) ? Number(digits.replace(/\D/g, "")) : null;
}

function selection() {
  const given = new URLSearchParams(location.hash.slice(1)), named = KEYS.indexOf(given.get("layer"));
  const layer = named < 0 ? DATA.details[0].layer : named, text = given.get("m") ?? String(firstM(layer));
  return { layer, text, m: wholeNumber(text) };
}

function choose(layer, m, typing = false) {
  history[typing && isTyping ? "replaceState" : "pushState"](null, "", hashOf(layer, m));
  isTyping = typing;
  show();
}

// The layer's detail that is best for this m: one in the same entry, or else the nearest.
function detailFor(layer, m) {
  const entry = lookup(layer, m);
  const distance = (each) => Math.abs(Math.log(each.m / (m || firstM(layer)))) + (entry?.m_min <= each.m && each.m <= entry.m_max ? 0 : 100);
  return DETAILS.filter((each) => each.layer === layer).sort((a, b) => distance(a) - distance(b))[0];
}

function aboutOtherShape(layer, m, detail) {
  const explain = "autotune explain draws any shape.";
  if (!detail) return `The page has no room for pictures of ${LAYERS[layer].name}; ${explain}`;
  const [chosen, shown] = [m, detail.m].map((each) => JSON.stringify(lookup(layer, each), ["kernel", "config", ...Object.keys(lookup(layer, each)?.config ?? {})]));
  const which = chosen === "null" ? "" : `, which has ${chosen === shown ? "the same config as" : "another config than"} m = ${m}`;
  return detail.m === m ? "" : `This section is for m = ${detail.m}${which}. The page holds pictures of a few shapes only; ${explain}`;
}

function show() {
  const { layer, text, m } = selection(), detail = detailFor(layer, m);
  byId("layer-choice").selectedIndex = layer;
  if (byId("m-choice").value !== text) byId("m-choice").value = text;
  byId("shape-choice").selectedIndex = DETAILS.indexOf(detail);
  byId("covered").textContent = coveredText(layer);
  byId("entry").replaceChildren(entryCard(layer, m));
  byId("elsewhere").hidden = !(byId("elsewhere").textContent = aboutOtherShape(layer, m, detail));
  byId("detail").hidden = !detail;
  if (drawn.layer !== layer) drawLayer(LAYERS[layer], (clicked) => choose(layer, clicked));
  if (detail && drawn.detail !== detail) drawShape(detail);
  markM(lookup(layer, m) && m);
  drawn = { layer, detail };
}

function linkTo(anchor, layer, m) {
  anchor.href = hashOf(layer, m);
  anchor.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    choose(layer, m);
    byId("config").scrollIntoView();
  };
  return anchor;
}

function connectChoices() {
  const [layers, typed, shapes] = ["layer-choice", "m-choice", "shape-choice"].map(byId);
  layers.append(...LAYERS.map(({ name, label }) => html("option", {}, `${name}: ${label}`)));
  shapes.append(...DETAILS.map(({ layer, m }) => html("option", {}, `${LAYERS[layer].name}: m=${m} ${LAYERS[layer].label}`)));
  layers.onchange = () => {
    const layer = layers.selectedIndex, { m } = selection();
    choose(layer, lookup(layer, m) ? m : firstM(layer));
  };
  typed.oninput = () => choose(layers.selectedIndex, typed.value, true);
  typed.onchange = () => (isTyping = false);
  shapes.onchange = () => choose(DETAILS[shapes.selectedIndex].layer, DETAILS[shapes.selectedIndex].m);
  addEventListener("hashchange", () => {
    isTyping = false;
    show();
  });
}

function fillLayerTable() {
  const highest = Math.max(0.05, ...LAYERS.flatMap(gainsOf).map(Math.abs));
  for (const row of byId("layer-table").tBodies[0].rows) {
    const layer = Number(row.dataset.layer);
    if (LAYERS[layer].m.length > 1 && LAYERS[layer].default_us.some(Boolean)) row.querySelector(".strip").append(strip(LAYERS[layer], highest));
    for (const anchor of row.querySelectorAll("a")) linkTo(anchor, layer, anchor.dataset.m ?? firstM(layer));
  }
}

function fillShapeTable() {
  const link = ([m, layer]) => linkTo(html("a", {}, String(m)), layer, m);
  const remarks = ({ uncalibrated: marks, worth_measuring }) =>
    muted(worth_measuring ? "Another config is worth measuring. " : "", ...uncalibrated(marks));
  const columns = [
    ["Layer", String, "name"], numberColumn("m", link), textColumn("Kernel"), textColumn("Tile MxNxK"), textColumn("Times", tag),
    numberColumn("Default, µs", us), rangeColumn("Table, µs", us), rangeColumn("Gain", percent), textColumn("Over"), textColumn("Remarks", remarks),
  ];
  const rows = inOrder(DATA.shapes).map((shape) => [
    LAYERS[shape.layer].name, [shape.m, shape.layer], shape.kernel, shape.tile, shape.source, shape.default_us, timeCell(shape), gainCell(shape),
    shape.gain === null ? null : shape.gain_over || "the default", shape.uncalibrated || shape.worth_measuring ? shape : null,
  ]);
  byId("shape-table").append(sortable(table(columns, rows, "wraps")));
  if (rows.length < DATA.searched) byId("shape-count").textContent = `${rows.length} of ${DATA.searched}; summary.csv has all`;
}

function drawCharts() {
  drawn = {};
  show();
  drawRoofline();
}

document.querySelectorAll("table.sortable").forEach(sortable);
connectChoices();
fillLayerTable();
fillShapeTable();
drawCharts();
matchMedia("(prefers-color-scheme: dark)").onchange = drawCharts;
