// A bar chart over time, with the same figures in a table.

import { el } from "./dom.js";

/** `points` are `{label, value}`, evenly spaced in time. A value is null where there is none. */
export function barChart(title, points, format) {
  const known = points.filter((point) => point.value !== null);
  const top = Math.max(0, ...known.map((point) => Math.abs(point.value)));
  const bars = points.map(({ label, value }) => {
    const bar = el("div", { className: value < 0 ? "negative" : "" });
    if (value !== null) {
      bar.title = `${label}: ${format(value)}`;
      // A zero keeps a sliver, which tells it from a time with no traffic.
      bar.style.height = `max(2px, ${(100 * Math.abs(value)) / (top || 1)}%)`;
    }
    return bar;
  });
  const ends = [points[0], points.at(-1)].map((point) => el("span", {}, point.label));
  const rows = known.map(({ label, value }) => {
    return el("tr", {}, el("th", { scope: "row" }, label), el("td", {}, format(value)));
  });
  const summary = el("summary", { className: "quiet" }, "As a table");
  return el(
    "figure",
    {},
    el("figcaption", {}, el("h3", {}, title)),
    el("div", { className: "quiet", ariaHidden: "true" }, format(top)),
    el("div", { className: "plot", ariaHidden: "true" }, ...bars),
    el("div", { className: "axis quiet", ariaHidden: "true" }, ...ends),
    el("details", {}, summary, el("table", {}, ...rows)),
  );
}
