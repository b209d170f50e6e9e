// The last hour's rate, errors and latency, a bar a minute.

import { h } from "./dom.js";
import { duration } from "./format.js";

const sum = (values) => values.reduce((total, value) => total + value, 0);

/** `series` are drawn one over the other, the first faintly if there are two. */
function plot(title, figure, tone, minutes, series, format) {
  const peak = Math.max(...series.flatMap((name) => minutes.map((minute) => minute[name] ?? 0)));
  const bars = series.flatMap((name, layer) =>
    minutes.map((minute, x) => {
      const height = minute[name] ? Math.max(2, (100 * minute[name]) / peak) : 0;
      const tip = h("title", `${new Date(minute.start).toLocaleTimeString()}: ${format(minute[name] ?? 0)}`);
      return h(layer < series.length - 1 ? "rect.faint" : "rect", { x, y: 100 - height, width: 0.8, height }, tip);
    }),
  );
  const frame = { viewBox: `0 0 ${minutes.length} 100`, preserveAspectRatio: "none", role: "img", "aria-label": `${title} by minute` };
  return h(
    "section.card.plot",
    h("div.row", h("h2.muted", title), h("span.muted.end", peak > 0 && `peak ${format(peak)}`)),
    h("strong", figure),
    h(`svg.${tone}`, frame, bars),
    h("div.row.muted", "an hour ago", h("span.end", "now")),
  );
}

export function plots(minutes) {
  const [runs, failed] = ["runs", "failed"].map((name) => sum(minutes.map((minute) => minute[name])));
  const timed = minutes.filter((minute) => minute.meanMs !== null);
  const mean = sum(timed.map((minute) => minute.meanMs * minute.runs)) / sum(timed.map((minute) => minute.runs));
  const rate = (count) => `${count.toLocaleString()}/min`;
  const share = failed ? ` (${((100 * failed) / runs).toFixed(1)}%)` : "";
  return h(
    "div.columns.plots",
    plot("Runs", runs.toLocaleString(), "busy", minutes, ["runs"], rate),
    plot("Failed", failed.toLocaleString() + share, "bad", minutes, ["failed"], rate),
    plot("Latency, mean and longest", timed.length ? duration(mean) : "–", "good", minutes, ["maxMs", "meanMs"], duration),
  );
}
