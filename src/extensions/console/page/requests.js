// Lists and finds requests that have ended. A list stands still while somebody reads it.

import { ask, describeFailure } from "./api.js";
import { byId, fieldById, html, onPress, show } from "./dom.js";
import { address, clock, duration, UNKNOWN } from "./format.js";
import { outcomeOf, story } from "./request.js";
import { empty, hint, isAimedAt, listLabels, name } from "./widgets.js";

const LISTS = ["latest", "failed", "refused", "retried", "slow"];
const ROWS_AT_FIRST = 6;
const MOST_ROWS = 200;
const TYPING_PAUSE_MS = 150;

const panel = byId("requests");
const search = fieldById("request-search");
/** @type {EndedRequest[]} */
let listed = [];
/** By number. @type {Set<number>} */
const opened = new Set();
let list = "latest";
let limit = ROWS_AT_FIRST;
let latestQuestion = 0;
let isAsking = false;
let typingTimer = 0;

/** @param {Record<string, string>} query @returns {Promise<EndedRequest[]>} */
export const findRequests = async (query) =>
  (await ask(`console/requests?${new URLSearchParams(query)}`)).requests;

/** @param {EndedRequest} request */
function item(request) {
  const isOpen = opened.has(request.number);
  const summary = html(
    "button",
    { class: "summary", "data-open": request.number, "aria-expanded": String(isOpen) },
    hint(clock(request.time)),
    name(request.target ?? request.route ?? request.path),
    name(request.tenant ?? UNKNOWN),
    name(address(request.engine ?? UNKNOWN)),
    outcomeOf(request),
    html("span", {}, duration(request.ttft_s)),
    html("span", {}, duration(request.total_s)),
  );
  return html("li", {}, summary, isOpen && story(request));
}

function nothingFound() {
  const kind = list === "latest" ? "" : `${list} `;
  if (search.value.trim() === "")
    return empty(`No ${kind}requests yet`, "A request appears here when it ends.");
  return empty(
    `No ${kind}request matches`,
    "Give the whole id or name. The request may still be running, be too old, or have gone through another replica.",
  );
}

function draw() {
  const buttons = LISTS.map((each) =>
    html(
      "button",
      { class: "small", "data-list": each, "aria-pressed": String(each === list) },
      each,
    ),
  );
  show(byId("request-lists"), ...buttons);
  if (listed.length === 0) {
    show(panel, nothingFound());
    return;
  }
  const more = html("button", { class: "small", "data-more": true }, "Show older");
  show(
    panel,
    listLabels(["Time", "Target", "Tenant", "Engine", "Outcome", "First token", "In all"]),
    html("ol", {}, ...listed.map(item)),
    listed.length === limit && limit < MOST_ROWS && html("div", { class: "footer" }, more),
  );
}

const isBeingRead = () => isAimedAt(panel) || listed.some(({ number }) => opened.has(number));

/** @param {boolean} wasAskedFor by the reader, rather than by the clock */
async function load(wasAskedFor) {
  const number = ++latestQuestion;
  const find = search.value.trim();
  isAsking = true;
  try {
    const found = await findRequests({ list, find, limit: String(limit) });
    if (number !== latestQuestion || (!wasAskedFor && isBeingRead())) return;
    const isNews = wasAskedFor || listed.length === 0;
    listed = found;
    if (isNews && find && found[0] && found.length === 1) opened.add(found[0].number);
    draw();
  } catch (error) {
    // The page's banner tells of a poll that fails.
    if (number === latestQuestion && wasAskedFor)
      show(panel, html("p", { class: "error" }, describeFailure(error)));
  } finally {
    if (number === latestQuestion) isAsking = false;
  }
}

function startAnew() {
  const find = search.value.trim();
  history.replaceState(null, "", find ? `#${new URLSearchParams({ find })}` : location.pathname);
  opened.clear();
  limit = ROWS_AT_FIRST;
  load(true);
}

/** @param {string} text */
function showRequestsOf(text) {
  search.value = text;
  list = "latest";
  startAnew();
  search.scrollIntoView({ block: "start" });
}

const textInAddress = () => new URLSearchParams(location.hash.slice(1)).get("find") ?? "";

export function refreshRequests() {
  if (latestQuestion === 0 && search.value) showRequestsOf(search.value);
  else if (!isAsking && !isBeingRead()) load(false);
}

search.value = textInAddress();
search.addEventListener("input", () => {
  clearTimeout(typingTimer);
  typingTimer = setTimeout(startAnew, TYPING_PAUSE_MS);
});
addEventListener("hashchange", () => showRequestsOf(textInAddress()));
onPress(byId("dashboard"), "data-find", showRequestsOf);
onPress(byId("request-lists"), "data-list", (chosen) => {
  list = chosen;
  startAnew();
});
onPress(panel, "data-more", () => {
  limit = Math.min(3 * limit, MOST_ROWS);
  load(true);
});
onPress(panel, "data-open", (number) => {
  if (!opened.delete(Number(number))) opened.add(Number(number));
  draw();
});
