// The table of engines. Only one page of it is ever in the document.

import { demoButtons } from "./demo.js";
import { byId, fieldById, html, onPress, show } from "./dom.js";
import { address, count, duration, percent, plural } from "./format.js";
import { errorCount, troubleLine } from "./traffic.js";
import { cellsOf, empty, finder, gauge, hint, matches, name, status, table } from "./widgets.js";

const PAGE_SIZE = 12;
const NEARLY_FULL = 0.9;
const OLD_REPORT_S = 5;

/** The worst is last. @type {Record<Health, string>} */
const HEALTH_TONES = {
  ready: "good",
  asleep: "idle",
  drained: "idle",
  draining: "idle",
  leaving: "idle",
  connecting: "warn",
  "no metrics": "warn",
  degraded: "warn",
  failing: "bad",
  unreachable: "bad",
};
const HEALTHS = /** @type {Health[]} */ (Object.keys(HEALTH_TONES));

/** @type {Record<string, string>} */
const FEED_NAMES = { vllm_events: "events", lmcache: "LMCache" };

/** @param {Engine} engine */
export const titleOf = (engine) => engine.name ?? address(engine.url);

/** The higher, the worse. @param {Engine} engine */
const severity = ({ troubles, health }) =>
  (troubles.length > 0 ? HEALTHS.length : 0) + HEALTHS.indexOf(health);

/** @type {Record<string, {meaning?: string, key: (engine: Engine) => number | string}>} */
const COLUMNS = {
  Engine: { key: titleOf },
  Health: { key: severity },
  Attempts: {
    meaning: "Attempts that ended in the last minute",
    key: ({ minute }) => minute.count,
  },
  Failed: {
    meaning: "Attempts that it failed, even if a retry then succeeded",
    key: ({ minute }) => minute.failed,
  },
  "First token": {
    meaning: "The median of the last minute",
    key: ({ minute }) => minute.p50_s ?? -1,
  },
  p99: {
    meaning: "The time to first token that 99% stayed under",
    key: ({ minute }) => minute.p99_s ?? -1,
  },
  Load: { meaning: "Requests in flight", key: (engine) => engine.load },
  Waiting: {
    meaning: "Requests in the engine's own queue",
    key: (engine) => engine.report?.waiting ?? -1,
  },
  "KV use": {
    meaning: "KV memory that running requests hold",
    key: (engine) => engine.report?.kv_usage ?? -1,
  },
  "Hit rate": {
    meaning: "Prompt tokens found in its cache, between its last two scrapes",
    key: (engine) => engine.hit_rate ?? -1,
  },
  "KV feed": {
    meaning: "How the router learns what it holds",
    key: ({ feeds }) => (feeds.length ? feeds.filter((feed) => feed.state !== "live").length : -1),
  },
};
const alphabet = new Intl.Collator("en", { numeric: true });

/** @type {Engine[]} */
let engines = [];
/** @type {Demo | null} */
let demo = null;
let order = { column: "Health", descends: true };
let page = 0;

/** @param {Engine[]} list */
function sort(list) {
  const key = COLUMNS[order.column]?.key;
  if (!key) return list;
  return list.sort((first, second) => {
    const [a, b] = order.descends ? [key(second), key(first)] : [key(first), key(second)];
    return typeof a === "number" ? a - Number(b) : alphabet.compare(a, String(b));
  });
}

/** @param {string} column */
function heading(column) {
  const direction = order.column === column && (order.descends ? "descending" : "ascending");
  const button = html("button", { "data-sort": column, title: COLUMNS[column]?.meaning }, column);
  return html("th", { "aria-sort": direction }, button);
}

/** @param {Engine} engine */
function feedsOf({ feeds }) {
  if (feeds.length === 0) return hint("none");
  const lines = feeds.map(({ kind, state, gaps }) => {
    const text = `${FEED_NAMES[kind] ?? kind} ${state}${gaps ? `, ${plural(gaps, "gap")}` : ""}`;
    const isComing = state === "connecting" || state === "replaying";
    return status(text, state === "live" ? "good" : isComing ? "warn" : "bad");
  });
  return html("div", { class: "stack" }, ...lines);
}

/** @param {Engine} engine @param {number} mostLoad @param {boolean} namesModels */
function row(engine, mostLoad, namesModels) {
  const about = [engine.name && address(engine.url), ...(namesModels ? engine.models : [])];
  const details = about.filter(Boolean).join(", ");
  const kvUsage = engine.report?.kv_usage;
  const { minute, troubles } = engine;
  const isTroubled = troubles.length > 0;
  const cells = cellsOf(
    html(
      "div",
      { class: "stack" },
      finder(titleOf(engine), engine.url),
      details && hint(name(details)),
      troubleLine(troubles),
    ),
    status(engine.health, isTroubled ? "bad" : HEALTH_TONES[engine.health]),
    count(minute.count),
    errorCount(minute.failed, "bad"),
    duration(minute.p50_s),
    duration(minute.p99_s),
    gauge(count(engine.load), engine.load / mostLoad, "load"),
    count(engine.report?.waiting),
    gauge(percent(kvUsage), kvUsage, (kvUsage ?? 0) >= NEARLY_FULL ? "full" : "load"),
    gauge(percent(engine.hit_rate), engine.hit_rate, "cache"),
    feedsOf(engine),
  );
  return html(
    "tr",
    { class: isTroubled && "troubled" },
    ...cells,
    demo && html("td", { class: "orders" }, demoButtons(demo, engine.url)),
  );
}

/** @param {Engine[]} shown @param {number} total */
function footer(shown, total) {
  const age = Math.max(...shown.map((engine) => engine.report?.age_s ?? 0));
  if (total <= PAGE_SIZE && age < OLD_REPORT_S) return null;
  const first = page * PAGE_SIZE;
  /** @param {string} text @param {number} step @param {boolean} isOff */
  const turner = (text, step, isOff) =>
    html("button", { class: "small", "data-turn": step, "aria-disabled": String(isOff) }, text);
  const pager = html(
    "span",
    { class: "row" },
    hint(`${count(first + 1)}–${count(first + shown.length)} of ${count(total)}`),
    turner("Previous", -1, page === 0),
    turner("Next", 1, first + PAGE_SIZE >= total),
  );
  const note = `Waiting, KV use and hit rate were scraped up to ${count(age)} s ago.`;
  return html(
    "div",
    { class: "footer" },
    hint(age >= OLD_REPORT_S && note),
    total > PAGE_SIZE && pager,
  );
}

function draw() {
  const untroubled = engines.filter(({ troubles }) => troubles.length === 0);
  const troubled = engines.length - untroubled.length;
  const counts = HEALTHS.map((health) => {
    const amount = untroubled.filter((engine) => engine.health === health).length;
    return amount > 0 && status(`${count(amount)} ${health}`, HEALTH_TONES[health]);
  });
  show(
    byId("engine-counts"),
    troubled > 0 && status(`${count(troubled)} in trouble`, "bad"),
    ...counts,
  );

  const filter = fieldById("engine-filter").value;
  const found = engines.filter(({ url, id, name, health, models }) =>
    matches(filter, [url, id, name, health, ...models]),
  );
  if (found.length === 0) {
    const notice = engines.length
      ? empty("No engine matches", "The filter looks at addresses, ids, names, models and health.")
      : empty("No engines yet", "They appear as soon as discovery finds them.");
    show(byId("engines"), notice);
    return;
  }
  page = Math.min(Math.max(page, 0), Math.ceil(found.length / PAGE_SIZE) - 1);
  const shown = sort(found).slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE);
  const mostLoad = engines.reduce((most, engine) => Math.max(most, engine.load), 8);
  const namesModels = new Set(engines.flatMap((engine) => engine.models)).size > 1;
  const headings = [...Object.keys(COLUMNS).map(heading), ...(demo ? ["Demo"] : [])];
  const rows = shown.map((engine) => row(engine, mostLoad, namesModels));
  show(byId("engines"), table("Engines", headings, rows), footer(shown, found.length));
}

/** @param {Engine[]} latest @param {Demo | null} latestDemo */
export function showEngines(latest, latestDemo) {
  engines = latest;
  demo = latestDemo;
  draw();
}

byId("engine-filter").addEventListener("input", () => {
  page = 0;
  draw();
});
onPress(byId("engines"), "data-turn", (step) => {
  page += Number(step);
  draw();
});
onPress(byId("engines"), "data-sort", (column) => {
  order = { column, descends: order.column === column ? !order.descends : column !== "Engine" };
  page = 0;
  draw();
});
