// The live plots. They share one cursor, which the pointer or the arrow keys move.

import { drawChart } from "./chart.js";
import { byId, html, show } from "./dom.js";
import { clock, count, duration, percent, plural, ratio, rounded } from "./format.js";
import { hint } from "./widgets.js";

const SHORTEST_SPAN_S = 60;
const LONGEST_SPAN_S = 300;
const SMOOTHED_SAMPLES = 5;

/** @typedef {(recent: Sample[]) => number | null} Reading of the last few samples */
/** @typedef {Exclude<keyof Sample, "policy">} Field */

/** @param {Sample[]} samples @param {Field} field */
const sum = (samples, field) => samples.reduce((total, sample) => total + (sample[field] ?? 0), 0);

/** @param {Field} part @param {Field} total @returns {Reading} */
const per = (part, total) => (recent) => ratio(sum(recent, part), sum(recent, total));

/** @param {Field} field @returns {Reading} */
const level = (field) => (recent) => recent.at(-1)?.[field] ?? null;

/**
 * A plot's headline is the sum of its lines, but for those that are set aside.
 * @type {{title: string, format: (value: number | null) => string, leastTop: number,
 *   lines: {tone: string, read: Reading, label?: string, isAside?: boolean}[], note?: (recent: Sample[]) => string}[]}
 */
const PLOTS = [
  {
    title: "Failed requests a second",
    format: rounded,
    leastTop: 1,
    lines: [
      { tone: "idle", read: per("refused", "seconds"), label: "refused", isAside: true },
      {
        tone: "warn",
        read: per("failed_attempts", "seconds"),
        label: "engine faults",
        isAside: true,
      },
      { tone: "bad", read: per("failed", "seconds") },
    ],
  },
  {
    title: "Time to first token",
    format: duration,
    leastTop: 0.01,
    lines: [{ tone: "time", read: per("first_token_s", "first_tokens") }],
    note: (recent) => (sum(recent, "first_tokens") ? "mean of streams" : "no new streams"),
  },
  {
    title: "Cache hit rate",
    format: percent,
    leastTop: 1,
    lines: [{ tone: "cache", read: per("cache_hits", "cache_queries") }],
    note: (recent) => (sum(recent, "cache_queries") ? "of prompt tokens" : "none reported"),
  },
  {
    title: "Queue",
    format: count,
    leastTop: 4,
    lines: [
      { tone: "load", read: level("waiting"), label: "in engines" },
      { tone: "held", read: level("held"), label: "in router" },
    ],
  },
  {
    title: "Requests a second",
    format: rounded,
    leastTop: 1,
    lines: [{ tone: "load", read: per("requests", "seconds") }],
    note: (recent) => `${count(recent.at(-1)?.in_flight)} in flight`,
  },
];

const panel = byId("plots");
const cards = PLOTS.map(({ title }) =>
  html("div", { class: "card plot", tabindex: 0, role: "group", "aria-label": title }),
);
/** @type {Sample[]} */
let samples = [];
/** @type {number | null} */
let cursorTime = null;

/** The axis grows with the history. */
function span() {
  const end = samples.at(-1)?.time ?? 0;
  return { start: Math.min(samples[0]?.time ?? 0, end - SHORTEST_SPAN_S), end };
}

function marksOf() {
  return samples.flatMap(({ time, policy, ready }, index) => {
    const before = samples[index - 1];
    if (before && before.policy !== policy) return [{ time, text: policy }];
    if (!before?.ready && index <= 1) return [];
    const change = ready - (before?.ready ?? ready);
    const text = `${change > 0 ? "+" : "−"}${plural(Math.abs(change), "engine")}`;
    return change === 0 ? [] : [{ time, text }];
  });
}

const cursorIndex = () =>
  samples.findIndex(({ time }) => cursorTime !== null && time >= cursorTime);

function draw() {
  const windows = samples.map((_, i) =>
    samples.slice(Math.max(i + 1 - SMOOTHED_SAMPLES, 0), i + 1),
  );
  const cursor = cursorIndex();
  const recent = windows.at(cursor) ?? [];
  const times = samples.map(({ time }) => time);
  const common = { ...span(), times, cursor, marks: marksOf() };
  PLOTS.forEach(({ title, format, leastTop, lines, note }, index) => {
    const card = /** @type {Element} */ (cards[index]);
    const known = lines
      .filter(({ isAside }) => !isAside)
      .map(({ read }) => read(recent))
      .filter((value) => value !== null);
    const headline = format(known.length ? known.reduce((a, b) => a + b) : null);
    const isAlarming = lines.some(({ tone, read }) => tone === "bad" && read(recent));
    const legend = lines.map(
      ({ tone, read, label }) =>
        label && html("span", { class: `status ${tone}` }, `${format(read(recent))} ${label}`),
    );
    const at = times[cursor];
    const texts = [
      html("div", { class: "row" }, html("h2", {}, title), hint(at != null && clock(at))),
      html(
        "div",
        { class: "reading" },
        html("strong", { class: isAlarming && "alarm bad" }, headline),
        hint(note?.(recent), ...legend),
      ),
    ];
    if (!card.firstElementChild) show(card, ...texts);
    const width = card.firstElementChild?.clientWidth ?? 0;
    const drawn = lines.map(({ tone, read }) => ({ tone, values: windows.map(read) }));
    show(card, ...texts, drawChart({ ...common, width, leastTop, format, lines: drawn }));
  });
}

/** @param {Sample[]} added oldest first @param {boolean} startsAnew */
export function addSamples(added, startsAnew) {
  const all = startsAnew ? added : samples.concat(added);
  const end = all.at(-1)?.time ?? 0;
  samples = all.filter(({ time }) => time > end - LONGEST_SPAN_S && time <= end);
  draw();
}

/** @param {number | null} time */
function moveCursor(time) {
  cursorTime = time;
  draw();
}

panel.append(...cards);
panel.addEventListener("pointermove", ({ target, clientX }) => {
  const box = target instanceof Element && target.closest("svg")?.getBoundingClientRect();
  const { start, end } = span();
  moveCursor(box ? start + ((end - start) * (clientX - box.left)) / box.width : null);
});
panel.addEventListener("pointerleave", () => moveCursor(null));
panel.addEventListener("focusout", () => moveCursor(null));
panel.addEventListener("keydown", ({ key }) => {
  const from = cursorTime === null ? samples.length : cursorIndex();
  if (key === "ArrowLeft") moveCursor(samples[Math.max(from - 1, 0)]?.time ?? null);
  if (key === "ArrowRight") moveCursor(samples[from + 1]?.time ?? null);
  if (key === "Escape") moveCursor(null);
});
addEventListener("resize", draw);
