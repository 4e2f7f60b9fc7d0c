"use strict";
// Answers for any m what `lookup` would, from the table as lookups.py packs it, and compares that with the default.

const MOST_SPANS = 8;

function unpacked(records, place) {
  const [first, changes] = records[place];
  return { ...(first === null ? {} : records[first][1]), ...changes };
}

const intervalAt = (intervals, m) => intervals?.find(([low, high]) => low <= m && m <= high);

function interpolated([atLow, atHigh], low, high, m) {
  if (m === low || m === high) return m === low ? atLow : atHigh;
  return atLow === null || atHigh === null ? null : atLow + ((m - low) / (high - low)) * (atHigh - atLow);
}

// The entry of a layer at m, with the default there and the search's remarks; or null.
function lookup(layer, m) {
  const packed = DATA.lookups.layers[layer], row = intervalAt(packed?.entries, m);
  if (!row) return null;
  const [m_min, m_max, facts, config, tiling, ...figures] = row;
  const entry = { m_min, m_max, ...unpacked(packed.facts, facts), config: unpacked(packed.configs, config) };
  entry.tiling_data = unpacked(packed.tilings, tiling);
  for (const name of entry.m_fields) entry.tiling_data[name] = String(m);
  DATA.lookups.figures.forEach((name, place) => (entry[name] = interpolated(figures[place], m_min, m_max, m)));
  entry.gain = gainOf(entry.default_us, entry.time_us);
  const usual = intervalAt(packed.defaults, m);
  entry.default = usual ? { kernel: usual[2], ...unpacked(packed.configs, usual[3]) } : null;
  entry.remarks = packed.remarks[m] ?? [];
  return entry;
}

// Each field that differs from the default's, as [name, the default's value, the entry's].
function changesOf(entry) {
  const own = Object.entries({ kernel: entry.kernel, ...entry.config });
  return own.map(([name, value]) => [name, entry.default[name] ?? "", value]).filter(([, before, after]) => before !== after);
}

function coveredText(layer) {
  const spans = [];
  for (const [low, high] of DATA.lookups.layers[layer]?.entries ?? []) {
    if (spans.at(-1)?.[1] === low - 1) spans.at(-1)[1] = high;
    else spans.push([low, high]);
  }
  const texts = spans.slice(0, MOST_SPANS).map(([low, high]) => (low === high ? low : `${low} to ${high}`));
  const more = spans.length > MOST_SPANS ? ` and ${spans.length - MOST_SPANS} more` : "";
  return spans.length ? `The table covers m ${texts.join(", ")}${more}.` : "";
}

function fieldList(id, fields, changed = []) {
  const item = ([name, value]) => [html("span", { class: changed.includes(name) ? "changed" : "" }, `${name}=${value}`), " "];
  return html("code", { id, class: "fields" }, ...fields.flatMap(item));
}

function gainWords({ gain, gain_low, gain_high, source, gain_over }) {
  const verb = source === "measured" ? "Measured to" : "Predicted to";
  const figure = html("b", { class: gain > 0 ? "gains" : gain < 0 ? "loses" : "" }, percent(gain));
  return [`${verb} save `, figure, " ", likely(gain_low, gain_high, percent), ` over ${gain_over || "the default"}`];
}

const isOverProfile = ({ profiled_us, default_us }) => Boolean(profiled_us) && Math.abs(default_us - profiled_us) < 1e-3;
const losesToProfile = (entry) => Boolean(entry.profiled_us) &&
  (entry.gain === null || (isOverProfile(entry) && Math.max(entry.time_us, entry.high_us) >= entry.profiled_us));
const useTag = (entry) => (losesToProfile(entry) ? "" : html("span", { class: "tag use" }, "use this"));

function verdict(entry, changes) {
  if (changes?.length === 0 && entry.gain !== null && !isOverProfile(entry)) return [`This is the default at this m: ${entry.gain_over}.`];
  if (entry.gain === null && entry.profiled_us) return ["The operator in your profile would not use this config, so no gain can be stated."];
  if (entry.gain === null) return [`The default's time is not known${changes ? " from a measurement" : ""}, so no gain can be stated.`];
  return [...gainWords(entry), ` (${us(entry.default_us)} µs, ${isOverProfile(entry) ? "measured" : entry.source}).`];
}

function entryFacts(entry, m, changes) {
  const { m_min, m_max, source } = entry, isInside = m_min < m && m < m_max;
  const interval = m_min === m_max ? `The entry is for m ${m} alone.` : `The entry covers m ${m_min} to ${m_max}.`;
  const facts = [
    interval + (isInside ? " Its times and gain are interpolated between those ends." : ""),
    source === "measured" && `Its output on the device was ${entry.checked ? "" : "not "}checked against a reference.`,
    source === "predicted" && entry.low_us === null && "This table has no likely ranges; sweep again for them.",
    entry.profiled_us && `One call took ${us(entry.profiled_us)} µs in your profile.`,
    entry.workspace_bytes && `It needs ${entry.workspace_bytes} bytes of workspace.`,
    entry.target === "any" && "The chip could run this, but no known kernel does.",
  ];
  return html("div", { class: "side tuned" },
    html("div", {}, html("b", { id: "entry-kernel" }, entry.kernel), entry.target ? ` (${entry.target}) ` : " ", useTag(entry)),
    html("div", { id: "entry-time" }, html("span", { class: "time" }, `${us(entry.time_us)} µs `), tag(source), " ", likely(entry.low_us, entry.high_us, us)),
    html("div", { id: "entry-gain" }, ...verdict(entry, changes)),
    muted(...uncalibrated(entry.uncalibrated.join(", "))),
    ...facts.filter(Boolean).map((fact) => muted(fact)),
    losesToProfile(entry) ? warning("It is not sure to beat the time in your profile, so keep what runs now.") : "",
    ...entry.hazards.map((hazard) => warning(`Hazard ${hazard}.`)),
    entry.remarks.length ? html("ul", { class: "warning", id: "entry-remarks" }, ...entry.remarks.map((each) => html("li", {}, each))) : "");
}

function comparison(packed, changes) {
  const code = (text) => html("code", {}, text);
  if (changes?.length) return table([textColumn("Field", code), textColumn("Default", code), textColumn("Use", code)], changes, "compact");
  if (changes) return muted("None.");
  return muted(packed.defaults ? "The default's config is not known at this m." : "This table does not hold the default's config; sweep again for it.");
}

function entryCard(layer, m) {
  const packed = DATA.lookups.layers[layer], call = `lookup(m=${m ?? "..."}, ${DATA.lookups.arguments[layer]})`;
  if (!packed) return warning(`The table is too large for this page to hold this layer. In best_configs.py, call ${call}.`);
  if (m === null) return warning("Type m as a whole number, such as 256.");
  const entry = lookup(layer, m);
  if (!entry) return warning(`The table has no entry for m = ${m}. ${coveredText(layer)}`);
  const changes = entry.default && changesOf(entry), changed = changes?.map(([name]) => name);
  const fields = Object.entries(entry.config), tiling = Object.entries(entry.tiling_data);
  const main = fields.filter(([name]) => packed.shown.includes(name) || changed?.includes(name));
  return html("div", { class: "pair" },
    html("div", {}, entryFacts(entry, m, changes),
      html("h3", {}, "Config"), fieldList("entry-main", main, changed),
      html("details", {}, html("summary", { class: "muted" }, `All ${fields.length} fields`), fieldList("entry-config", fields, changed))),
    html("div", {},
      html("h3", {}, `Differences from the default at m = ${m}`), html("div", { id: "entry-changes" }, comparison(packed, changes)),
      ...(tiling.length ? [html("h3", {}, "Tiling data"), fieldList("entry-tiling", tiling)] : []),
      html("h3", {}, "From best_configs.py"), html("code", { id: "entry-call" }, call)));
}
