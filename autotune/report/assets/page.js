"use strict";
// Fills the page in, and connects the choices of layer and shape.

function chooser(id, items, label, draw) {
  const choice = byId(id);
  choice.append(...items.map((item) => html("option", {}, label(item))));
  choice.onchange = () => draw(items[choice.selectedIndex]);
  return (item) => {
    choice.selectedIndex = items.indexOf(item);
    draw(item);
  };
}

const detailed = DATA.shapes.filter((shape) => shape.detail);
const inOrder = (shapes) => [...shapes].sort((a, b) => a.layer - b.layer || a.m - b.m);
const shapeLabel = ({ layer, m, times }) =>
  `${DATA.layers[layer].name}: m=${m} ${DATA.layers[layer].label}${times[0] ? `, gain ${percent(gainOf(...times))}` : ""}`;
const showLayer = chooser("layer-choice", DATA.layers, ({ name, label }) => `${name}: ${label}`, drawLayer);
const showShape = chooser("shape-choice", inOrder(detailed), shapeLabel, drawShape);

function fillAnswer() {
  const highest = Math.max(0.05, ...DATA.layers.flatMap((layer) => layer.ranges.map((range) => Math.abs(range[3]))));
  for (const row of byId("layer-table").tBodies[0].rows) {
    const place = Number(row.dataset.layer), shape = detailed.find((each) => each.layer === place);
    row.querySelector(".strip").append(strip(DATA.layers[place], highest));
    row.querySelector("a").onclick = () => {
      showLayer(DATA.layers[place]);
      if (shape) showShape(shape);
    };
  }
}

function fillShapeTable() {
  const link = (shape) => Object.assign(html("a", { href: "#shape" }, "show"), { onclick: () => showShape(shape) });
  const columns = [
    ["Layer", String, "name"], numberColumn("m"), textColumn("Kernel"), textColumn("Tile MxNxK"), textColumn("Times", tag),
    ...["Default", "Table", "Fastest"].map((head) => numberColumn(`${head}, µs`, us)), numberColumn("Gain", percent),
    textColumn("Detail", link),
  ];
  const rows = inOrder(DATA.shapes).map((shape) => [
    DATA.layers[shape.layer].name, shape.m, shape.kernel, shape.tile, shape.source,
    ...shape.times, gainOf(...shape.times), shape.detail ? shape : null,
  ]);
  byId("shape-table").append(sortable(table(columns, rows)));
  if (detailed.length < DATA.searched) {
    byId("shape-count").textContent =
      `${rows.length} of ${DATA.searched} listed, ${detailed.length} in detail; for the others see leaderboards/ and autotune explain`;
  }
}

document.querySelectorAll("table.sortable").forEach(sortable);
fillAnswer();
fillShapeTable();
byId("layers").hidden = DATA.layers.length === 1 && DATA.layers[0].m.length === 1;
showLayer(DATA.layers[detailed[0]?.layer ?? 0]);
if (detailed.length) showShape(detailed[0]);
else byId("shape").hidden = true;
drawRoofline();
