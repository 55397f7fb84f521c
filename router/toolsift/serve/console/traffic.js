// The Traffic view: the miss rate and the tokens saved over time, and learning from recorded runs.

import { api, inCatalog } from "./api.js";
import { undoBatch } from "./catalog.js";
import { barChart } from "./chart.js";
import { byId, counted, el, Latest, number, percent } from "./dom.js";
import { loadMisses } from "./misses.js";
import { announce, handler, onPress } from "./notices.js";
import { changed, session } from "./session.js";

const HOUR = 3600 * 1000;
// For each period's days, how many hours one bar covers.
const HOURS_IN_BAR = { 1: 1, 7: 4, 30: 24 };
const loads = new Latest();

export async function openTraffic() {
  const isLatest = loads.start();
  const days = Number(byId("days").value);
  const summary = await api("traffic", { query: { days } });
  if (!isLatest()) return;
  byId("mode").textContent = modeOf(summary);
  showTotals(summary.total);
  showCharts(summary.hours, days);
  byId("learning").hidden = !(summary.recording && session.key.write);
  await loadMisses(summary);
}

function modeOf({ shadow, recording, total }) {
  const sentences = [];
  if (!total.requests) sentences.push("No request that this key may see came in this period.");
  if (shadow) {
    sentences.push("Shadow mode: every tool is sent, and these are what trimming would have done.");
  }
  if (!recording) sentences.push("Recording is off, so these counts start again with the server.");
  return sentences.join(" ");
}

function showTotals(total) {
  const missRate = total.miss_rate === null ? "–" : percent(total.miss_rate);
  const missed = `${number(total.misses)} of ${counted(total.steps, "step")} with a call`;
  const figures = [
    ["Requests", number(total.requests), "whose tools were chosen"],
    ["Miss rate", missRate, missed],
    ["Searches", number(total.searches), "made by the model"],
    ["Tokens saved", number(total.tokens_saved), "estimated, before caching"],
  ];
  const cards = figures.map(([name, figure, note]) => {
    const value = el("dd", { className: "figure" }, figure);
    const explained = el("dd", { className: "quiet" }, note);
    return el("div", { className: "card" }, el("dt", {}, name), value, explained);
  });
  byId("totals").replaceChildren(...cards);
}

function showCharts(hours, days) {
  if (!hours.length) {
    byId("charts").replaceChildren();
    return;
  }
  const periods = periodsOf(hours, days);
  const missRates = periods.map(({ label, steps, misses }) => {
    return { label, value: steps ? misses / steps : null };
  });
  const savings = periods.map(({ label, requests, saved }) => {
    return { label, value: requests ? saved : null };
  });
  byId("charts").replaceChildren(
    barChart("Miss rate", missRates, percent),
    barChart("Tokens saved", savings, number),
  );
}

/** The hours added up into equal periods, the last of which ends with the present hour. */
function periodsOf(hours, days) {
  const width = HOURS_IN_BAR[days] * HOUR;
  const count = (24 * days) / HOURS_IN_BAR[days];
  const start = Math.ceil(Date.now() / HOUR) * HOUR - count * width;
  const periods = Array.from({ length: count }, (_, index) => {
    const time = new Date(start + index * width);
    const label = time.toLocaleString("en", { month: "short", day: "numeric", hour: "numeric" });
    return { label, requests: 0, steps: 0, misses: 0, saved: 0 };
  });
  for (const hour of hours) {
    const index = Math.floor((Date.parse(hour.time) - start) / width);
    // The server's clock may differ from ours.
    const period = periods[Math.min(count - 1, Math.max(0, index))];
    period.requests += hour.requests;
    period.steps += hour.steps;
    period.misses += hour.misses;
    period.saved += hour.tokens_saved;
  }
  return periods;
}

async function learn() {
  const catalog = session.catalog;
  const verdict = byId("verdict");
  verdict.textContent = "Testing. This can take a minute.";
  try {
    const result = await inCatalog(catalog, "learn", { body: {}, seconds: 900 });
    verdict.textContent = result.summary;
    if (result.batch) {
      const undo = () => undoBatch(catalog, result.batch).then(() => verdict.replaceChildren());
      announce(`The catalog ${catalog} learned ${counted(result.added, "run")}.`, undo);
      changed(catalog);
    }
  } catch (error) {
    verdict.textContent = "";
    throw error;
  }
}

byId("days").onchange = handler(openTraffic);
byId("refresh").onclick = handler(openTraffic);
onPress(byId("learn"), learn);
