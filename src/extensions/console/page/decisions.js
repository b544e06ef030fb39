// The list of the latest decisions. It stands still while somebody reads it or aims at a row.

import { destination, expectedShare, reasonOf, working } from "./decision.js";
import { byId, fieldById, html, onPress, show } from "./dom.js";
import { clock, count, percent, UNKNOWN } from "./format.js";
import { story } from "./request.js";
import { findRequests } from "./requests.js";
import { empty, factList, gauge, hint, isAimedAt, listLabels, matches, name } from "./widgets.js";

const KEPT = 500;
const ROWS_A_STEP = 8;
const CLOCK_SLACK_S = 0.05;

const list = byId("decisions");
/** Newest first. @type {Decision[]} */
let latest = [];
/** @type {Decision[]} */
let listed = [];
/** Each with its request, once that has ended. @type {Map<Decision, EndedRequest | null>} */
const opened = new Map();
let unlisted = 0;
let rowLimit = ROWS_A_STEP;

/** @param {Decision} decision */
function detail(decision) {
  const request = opened.get(decision);
  if (request)
    return story({
      ...request,
      decisions: request.decisions.length ? request.decisions : [decision],
    });
  const facts = factList([
    ["Request", decision.request_id],
    ["Path", decision.route],
  ]);
  return html("div", { class: "detail" }, facts, working(decision));
}

/** Clients may use one id for several requests, so the time must fit too. @param {Decision} decision */
async function addOutcome(decision) {
  if (!decision.request_id || opened.get(decision)) return;
  const arrived = decision.time - decision.placed_after_s;
  const found = await findRequests({ find: decision.request_id }).catch(() => []);
  const request = found.find(({ time }) => Math.abs(time - arrived) < CLOCK_SLACK_S);
  if (!request || !opened.has(decision)) return;
  opened.set(decision, request);
  draw();
}

/** @param {Decision} decision @param {number} index */
function item(decision, index) {
  const isOpen = opened.has(decision);
  const share = expectedShare(decision);
  const summary = html(
    "button",
    { class: "summary", "data-open": index, "aria-expanded": String(isOpen) },
    hint(clock(decision.time)),
    name(decision.target ?? decision.model),
    destination(decision),
    reasonOf(decision),
    gauge(share ? `≈${percent(share)}` : share === 0 ? "0%" : UNKNOWN, share, "cache wide"),
  );
  return html("li", {}, summary, isOpen && detail(decision));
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
  const more = html("button", { class: "small", "data-more": true }, "Show older");
  show(
    list,
    listLabels(["Time", "Target", "Sent to", "Why", "Cached, estimated"]),
    html("ol", {}, ...listed.slice(0, rowLimit).map(item)),
    listed.length > rowLimit && html("div", { class: "footer" }, more),
  );
}

function relist() {
  const filter = fieldById("decision-filter").value;
  listed = latest.filter((each) =>
    matches(filter, [
      each.request_id,
      each.model,
      each.target,
      each.engine,
      each.engine_id,
      each.prefill_engine,
      each.outcome,
    ]),
  );
  opened.clear();
  unlisted = 0;
  draw();
}

/** @param {Decision[]} decisions oldest first @param {boolean} startsAnew */
export function addDecisions(decisions, startsAnew) {
  latest = [...decisions]
    .reverse()
    .concat(startsAnew ? [] : latest)
    .slice(0, KEPT);
  unlisted = decisions.length + (startsAnew ? 0 : unlisted);
  for (const decision of opened.keys()) addOutcome(decision);
  if (opened.size > 0 || isAimedAt(list)) drawNews();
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
  if (decision && !opened.delete(decision)) {
    opened.set(decision, null);
    addOutcome(decision);
  }
  draw();
});
