// The list of the latest decisions. It stands still while somebody reads it or aims at a row.

import { cachedShare, destination, reasonOf, working } from "./decision.js";
import { byId, fieldById, html, onPress, show } from "./dom.js";
import { clock, count } from "./format.js";
import { empty, hint, matches, name } from "./widgets.js";

const KEPT = 500;
const ROWS_A_STEP = 8;

const list = byId("decisions");
/** Newest first. @type {Decision[]} */
let latest = [];
/** @type {Decision[]} */
let listed = [];
/** @type {Set<Decision>} */
const opened = new Set();
let unlisted = 0;
let rowLimit = ROWS_A_STEP;

/** @param {Decision} decision @param {number} index */
function item(decision, index) {
  const isOpen = opened.has(decision);
  const summary = html(
    "button",
    { class: "summary", "data-open": index, "aria-expanded": String(isOpen) },
    hint(clock(decision.time)),
    name(decision.model),
    destination(decision),
    reasonOf(decision),
    cachedShare(decision),
  );
  return html("li", {}, summary, isOpen && working(decision));
}

function drawNews() {
  const text = `Show ${count(unlisted)} newer`;
  const button = html("button", { class: "small", "data-refresh": true }, text);
  show(byId("decisions-news"), unlisted > 0 && button);
}

function draw() {
  drawNews();
  if (listed.length === 0) {
    const notice = latest.length
      ? empty("No decision matches", `The filter looks at the latest ${count(latest.length)}.`)
      : empty("No decisions yet", "Each request that the router places appears here.");
    show(list, notice);
    return;
  }
  const labels = ["Time", "Model", "Sent to", "Why", "Cached"].map((text) =>
    html("span", {}, text),
  );
  const more = html("button", { class: "small", "data-more": true }, "Show older");
  show(
    list,
    html("div", { class: "summary labels", "aria-hidden": "true" }, ...labels),
    html("ol", {}, ...listed.slice(0, rowLimit).map(item)),
    listed.length > rowLimit && html("div", { class: "footer" }, more),
  );
}

function relist() {
  const filter = fieldById("decision-filter").value;
  listed = latest.filter((each) =>
    matches(filter, [each.request_id, each.model, each.engine, each.prefill_engine, each.outcome]),
  );
  opened.clear();
  unlisted = 0;
  draw();
}

function isBeingRead() {
  const isAimedAt = matchMedia("(hover: hover)").matches && list.querySelector("ol:hover");
  return opened.size > 0 || isAimedAt || list.querySelector("ol :focus-visible");
}

/** @param {Decision[]} decisions oldest first @param {boolean} startsAnew */
export function addDecisions(decisions, startsAnew) {
  latest = [...decisions]
    .reverse()
    .concat(startsAnew ? [] : latest)
    .slice(0, KEPT);
  unlisted = decisions.length + (startsAnew ? 0 : unlisted);
  if (isBeingRead()) drawNews();
  else relist();
}

byId("decision-filter").addEventListener("input", relist);
onPress(byId("decisions-news"), "data-refresh", () => {
  rowLimit = ROWS_A_STEP;
  relist();
});
onPress(list, "data-more", () => {
  rowLimit += 3 * ROWS_A_STEP;
  draw();
});
onPress(list, "data-open", (index) => {
  const decision = listed[Number(index)];
  if (decision && !opened.delete(decision)) opened.add(decision);
  draw();
});
