// Draws where one request's time went: a lane for the router, the queue and each attempt.

import { html, svg } from "./dom.js";
import { address, duration } from "./format.js";
import { hint, name, status } from "./widgets.js";

/** @typedef {{from: number, to: number, tone: string, text: string}} Span in seconds */
/** @typedef {{title: import("./dom.js").Child[], spans: Span[]}} Lane */

// Of the width, so that the briefest span can be seen.
const THINNEST_PERCENT = 0.5;
// A reply that is over this soon after its first byte came in one piece.
const WHOLE_REPLY_S = 0.0002;

/** The record has the queue's length only. It ends with the longest pause before an attempt. @param {EndedRequest} request */
function queueEnd({ attempts, total_s: total }) {
  const pauses = attempts.map(({ started_s: end }, i) => ({
    end,
    length: end - (attempts[i - 1]?.ended_s ?? 0),
  }));
  return pauses.sort((a, b) => b.length - a.length)[0]?.end ?? total;
}

/** @param {Attempt} attempt @returns {Span[]} */
function attemptSpans(attempt) {
  const { started_s: from, first_output_s: first, ended_s: to, went_wrong: wentWrong } = attempt;
  const failure = `until ${attempt.failure ?? `status ${attempt.status}`}`;
  if (first === null) {
    return [
      { from, to, tone: wentWrong ? "bad" : "time", text: wentWrong ? failure : "of waiting" },
    ];
  }
  const waiting = { from, to: first, tone: "time", text: "to the first token" };
  if (wentWrong)
    return [waiting, { from: first, to, tone: "bad", text: `of streaming, ${failure}` }];
  if (to - first < WHOLE_REPLY_S) return [{ ...waiting, to, text: "to the whole reply" }];
  return [waiting, { from: first, to, tone: "load", text: "of streaming" }];
}

/** @param {EndedRequest} request @returns {Lane[]} */
function lanesOf(request) {
  const { attempts, attempt_count: attemptCount, queue_s: queued } = request;
  const queueTo = queueEnd(request);
  const queueFrom = Math.max(queueTo - queued, 0);
  const routerTo = Math.min(queueFrom, attempts[0]?.started_s ?? Infinity);
  /** @type {Lane[]} */
  const lanes = attempts.map((attempt, index) => {
    // Of very many attempts, the first few and the last are kept.
    const number = index === attempts.length - 1 ? attemptCount : index + 1;
    const stage = attempt.stage === "whole" ? "" : `, ${attempt.stage}`;
    return {
      title: [`Attempt ${number}${stage} `, hint(name(address(attempt.server)))],
      spans: attemptSpans(attempt),
    };
  });
  if (queued > 0) {
    lanes.push({
      title: ["Queue"],
      spans: [{ from: queueFrom, to: queueTo, tone: "held", text: "in the router's queue" }],
    });
  }
  lanes.sort((a, b) => (a.spans[0]?.from ?? 0) - (b.spans[0]?.from ?? 0));
  const preparing = {
    from: 0,
    to: routerTo,
    tone: "idle",
    text: "of reading, checking and placing",
  };
  return [{ title: ["Router"], spans: [preparing] }, ...lanes];
}

/** @param {EndedRequest} request */
export function timeline(request) {
  const total = Math.max(request.total_s, 1e-6);
  /** @param {Span} span */
  const bar = ({ from, to, tone }) => {
    const width = Math.max((100 * (to - from)) / total, THINNEST_PERCENT);
    const x = Math.min((100 * from) / total, 100 - width);
    return svg("rect", {
      class: tone,
      x: `${x.toFixed(2)}%`,
      width: `${width.toFixed(2)}%`,
      height: "100%",
    });
  };
  const lanes = lanesOf(request).map(({ title, spans }) =>
    html(
      "li",
      {},
      html("span", {}, ...title),
      svg("svg", { "aria-hidden": "true" }, ...spans.map(bar)),
      html(
        "span",
        { class: "legend" },
        ...spans.map(({ from, to, tone, text }) => status(`${duration(to - from)} ${text}`, tone)),
      ),
    ),
  );
  return html("ul", { class: "timeline", "aria-label": "Where its time went" }, ...lanes);
}
