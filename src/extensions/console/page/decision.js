// One decision: its outcome in a few words, and its working.

import { html } from "./dom.js";
import { address, count, duration, percent, plural, ratio, UNKNOWN } from "./format.js";
import { cellsOf, gauge, hint, name, status, table } from "./widgets.js";

/** @type {Record<string, string>} */
const REASONS = {
  prefix: "cached prefix",
  least_loaded: "least loaded",
  round_robin: "its turn",
  spill: "spilled by load",
};

/** @param {Decision} decision */
export function destination({ outcome, status: code, engine, prefill_engine: prefill }) {
  if (outcome === "refused")
    return status(code === 499 ? "client left" : `refused, ${code}`, "bad");
  if (outcome === "held") return status("held in the router's queue", "warn");
  if (!engine) return name("an external provider");
  return name(prefill ? `${address(prefill)} → ${address(engine)}` : address(engine));
}

/** @param {Decision} decision */
export function reasonOf({ reason, attempt }) {
  const words = [attempt > 1 && "retry", reason && (REASONS[reason] ?? reason)].filter(Boolean);
  const tone = attempt > 1 ? "retry" : reason === "prefix" ? "cache" : "";
  return html(
    "span",
    {},
    words.length > 0 && html("span", { class: `tag ${tone}` }, words.join(", ")),
  );
}

/** The part of the prompt that the engine which computes it held. @param {Decision} decision */
export function cachedShare({ candidates, prompt, engine, prefill_engine: prefill }) {
  const cached = candidates.find((each) => each.engine === (prefill ?? engine))?.cached;
  const share = cached == null || !prompt ? null : ratio(cached, prompt.size);
  return gauge(percent(share), share, "cache");
}

/** @param {Candidate} candidate @param {Decision} decision */
function candidateRow(candidate, { prompt, outcome, prefill_engine: prefill }) {
  const { engine, chosen, cached, load, score } = candidate;
  const answerer = outcome === "held" ? "best for now" : prefill ? "decode" : "chosen";
  const role = chosen && html("span", { class: "tag" }, chosen === "answer" ? answerer : chosen);
  const floor = candidate.score_is_floor ? "≥ " : "";
  const cells = cellsOf(
    html("span", { class: "row" }, name(address(engine)), role),
    gauge(
      count(cached),
      cached == null || !prompt ? null : ratio(cached, prompt.size),
      "cache wide",
    ),
    count(load),
    score == null ? UNKNOWN : floor + score.toFixed(3),
  );
  return html("tr", { class: chosen && "chosen" }, ...cells);
}

/** @param {Decision} decision */
function candidatesOf(decision) {
  const { candidates, prompt, score } = decision;
  if (candidates.length === 0) return null;
  const headings = ["Candidate", `Cached ${prompt?.unit ?? "tokens"}`, "Load", "Score"];
  const rows = candidates.map((candidate) => candidateRow(candidate, decision));
  const notes = [
    decision.policy && `${decision.policy}: ${decision.rule}`,
    !prompt && "No cache was looked at.",
    score ? `The ${score.best} score wins. It is ${score.meaning}.` : "No score was needed.",
    candidates.some((each) => each.score_is_floor) &&
      "≥ marks a first estimate: only the most promising are counted in full.",
    score && candidates.some((each) => each.score == null) && "Those with none were not sampled.",
    decision.candidate_count > rows.length &&
      `These are the leading ${rows.length} of ${plural(decision.candidate_count, "candidate")}.`,
  ];
  const note = html("p", { class: "hint" }, notes.filter(Boolean).join(" "));
  return html("div", {}, table("Candidates", headings, rows), note);
}

/** @param {Decision} decision */
export function working(decision) {
  const { prompt, rank, attempt } = decision;
  /** @type {[string, string | false | null][]} */
  const facts = [
    ["Route", decision.route],
    ["Prompt", prompt && `${count(prompt.size)} ${prompt.unit}`],
    ["Decided after", duration(decision.placed_after_s)],
    ["Rank", rank != null && String(rank)],
    ["Attempt", attempt > 1 && String(attempt)],
    ["Request", decision.request_id],
  ];
  const items = facts.map(
    ([label, value]) => value && html("li", {}, hint(label), " ", name(value)),
  );
  return html(
    "div",
    { class: "working" },
    html("ul", { class: "facts" }, ...items),
    decision.remark && html("p", { class: "remark" }, decision.remark),
    candidatesOf(decision),
  );
}
