// Draws lines over time.

import { svg } from "./dom.js";

const HEIGHT = 104;
const TOP = 18;
const BOTTOM = HEIGHT - 18;
const LETTER_WIDTH = 6;

/**
 * @typedef {object} Chart
 * @property {number} width
 * @property {number} start in seconds
 * @property {number} end
 * @property {number[]} times
 * @property {{tone: string, values: (number | null)[]}[]} lines
 * @property {number} leastTop the axis reaches at least this
 * @property {(value: number) => string} format
 * @property {{time: number, text: string}[]} marks
 * @property {number} cursor an index of `times`, or -1
 */

/** @param {number} value */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 3, 4, 6, 8].find((step) => step * power >= value) ?? 10);
}

/** The stretches between unknown values. @param {([number, number] | null)[]} points */
function runsOf(points) {
  /** @type {[number, number][][]} */
  const runs = [[]];
  for (const point of points) {
    if (point) runs.at(-1)?.push(point);
    else runs.push([]);
  }
  return runs.filter((run) => run.length > 0);
}

/** @param {Chart} chart */
export function drawChart({ width, start, end, times, lines, leastTop, format, marks, cursor }) {
  const top = roundUp(Math.max(leastTop, ...lines.flatMap((line) => line.values.map(Number))));
  /** @param {number} time */
  const x = (time) => Number(((width * (time - start)) / (end - start)).toFixed(1));
  /** @param {number} value */
  const y = (value) => Number((BOTTOM - ((BOTTOM - TOP) * value) / top).toFixed(1));

  const shapes = lines.map(({ tone, values }) => {
    /** @type {([number, number] | null)[]} */
    const points = values.map((value, i) => (value == null ? null : [x(times[i] ?? 0), y(value)]));
    const runs = runsOf(points);
    const areas = runs.map((run) => `M${run[0]?.[0]},${BOTTOM}L${run.join("L")}V${BOTTOM}`);
    const dot = points.at(cursor);
    return svg(
      "g",
      { class: tone },
      svg("path", { class: "area", d: areas.join("") }),
      svg("path", { class: "line", d: runs.map((run) => `M${run.join("L")}h0`).join("") }),
      dot && svg("circle", { cx: dot[0], cy: dot[1], r: 3 }),
    );
  });

  // Of labels that would overlap, the newest is kept.
  let freeUntil = width;
  const flags = [...marks].reverse().map(({ time, text }) => {
    const from = x(time) - 4 - LETTER_WIDTH * text.length;
    const fits = x(time) <= freeUntil && from > LETTER_WIDTH * (format(top).length + 1);
    if (fits) freeUntil = from;
    return svg(
      "g",
      { class: "mark" },
      svg("path", { d: `M${x(time)},${fits ? 3 : TOP}V${BOTTOM}` }),
      fits && svg("text", { x: x(time) - 4, y: 12, "text-anchor": "end" }, text),
    );
  });

  const cursorTime = times[cursor];
  return svg(
    "svg",
    { height: HEIGHT, "aria-hidden": "true" },
    svg("path", {
      class: "grid",
      d: [0, top / 2, top].map((at) => `M0,${y(at)}H${width}`).join(""),
    }),
    svg("text", { y: 12 }, format(top)),
    svg("text", { y: HEIGHT - 3 }, `${Number(((end - start) / 60).toFixed(1))} min ago`),
    svg("text", { x: width, y: HEIGHT - 3, "text-anchor": "end" }, "now"),
    ...shapes,
    ...flags,
    cursorTime != null && svg("path", { class: "cursor", d: `M${x(cursorTime)},${TOP}V${BOTTOM}` }),
  );
}
