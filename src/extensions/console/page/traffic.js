// The tables of routes and tenants, and the cells that the table of engines shares with them.

import { byId, html, onPress, show } from "./dom.js";
import { count, duration } from "./format.js";
import { cellsOf, empty, finder, hint, table } from "./widgets.js";

const ROWS_AT_FIRST = 6;
const HEADINGS = ["Requests", "Failed", "Refused", "Queued", "First token", "p99"];

/** @type {Set<string>} */
const expanded = new Set();
/** @type {Pick<State, "routes" | "tenants">} */
let latest = { routes: [], tenants: [] };

/** A count that stands out unless it is zero. @param {number} amount @param {string} tone */
export const errorCount = (amount, tone) =>
  html("span", { class: amount > 0 ? `alarm ${tone}` : "quiet" }, count(amount));

/** @param {string[]} troubles */
export const troubleLine = (troubles) =>
  troubles.length > 0 && html("span", { class: "alarm bad" }, troubles.join("; "));

/** @param {Traffic} traffic */
function row({ name, target, minute, mean_queue_s: queued, troubles }) {
  const title = html(
    "span",
    {},
    finder(name),
    target && target !== name && html("span", {}, hint(" → "), finder(target)),
  );
  const cells = cellsOf(
    html("div", { class: "stack" }, title, troubleLine(troubles)),
    count(minute.count),
    errorCount(minute.failed, "bad"),
    errorCount(minute.refused, "warn"),
    duration(queued),
    duration(minute.p50_s),
    duration(minute.p99_s),
  );
  return html("tr", { class: troubles.length > 0 && "troubled" }, ...cells);
}

/** @param {"routes" | "tenants"} id @param {string} noun @param {string} advice */
function drawTable(id, noun, advice) {
  const rows = [...latest[id]].sort((a, b) => b.troubles.length - a.troubles.length);
  if (rows.length === 0) {
    show(byId(id), empty("No requests", advice));
    return;
  }
  const shown = expanded.has(id) ? rows : rows.slice(0, ROWS_AT_FIRST);
  const text = expanded.has(id) ? "Show fewer" : `Show all ${count(rows.length)}`;
  const toggle = html("button", { class: "small", "data-expand": id }, text);
  show(
    byId(id),
    table(`${noun}s`, [noun, ...HEADINGS], shown.map(row)),
    rows.length > ROWS_AT_FIRST && html("div", { class: "footer" }, toggle),
  );
}

function draw() {
  drawTable("routes", "Route", "Each name that clients ask for appears here, with its targets.");
  drawTable("tenants", "Tenant", "A tenant is a client key, or a value of --tenant-header.");
}

/** @param {State} state */
export function showTraffic({ routes, tenants }) {
  latest = { routes, tenants };
  draw();
}

onPress(byId("traffic"), "data-expand", (id) => {
  if (!expanded.delete(id)) expanded.add(id);
  draw();
});
