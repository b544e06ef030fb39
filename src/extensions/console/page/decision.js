// One decision: its outcome in a few words, and its working.

import { html } from "./dom.js";
import { address, count, duration, plural, ratio, UNKNOWN } from "./format.js";
import { cellsOf, factList, gauge, hint, name, status, table } from "./widgets.js";

/** @type {Record<string, string>} */
const REASONS = {
  prefix: "cached prefix",
  least_loaded: "least loaded",
  lowest_cost: "lowest cost",
  split: "lowest cost, with the prompt computed on a prefill engine",
  idle_turn: "idle, so its turn",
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

/** @param {string} lead @param {Decision} decision */
export const verdict = (lead, decision) =>
  html("p", { class: "row verdict" }, hint(lead), destination(decision), reasonOf(decision));

/** The part of the prompt that the router expected its engine to hold. @param {Decision} decision */
export function expectedShare({ candidates, prompt, engine, prefill_engine: prefill }) {
  const cached = candidates.find((each) => each.engine === (prefill ?? engine))?.cached;
  return cached == null || !prompt ? null : ratio(cached, prompt.size);
}

/** The terms of the score that matter to some candidate. @param {Decision} decision */
const termsOf = ({ score, candidates }) =>
  (score?.terms ?? [])
    .map((term, index) => ({ ...term, index, name: term.name.replace("_", " ") }))
    .filter(({ index }) => candidates.some(({ terms }) => terms[index]));

/** Says why the least loaded engine lost, if it did. @param {Decision} decision */
function comparison(decision) {
  const { candidates, reason } = decision;
  const chosen = candidates.find((each) => each.chosen);
  const [lightest] = candidates
    .filter((each) => each.score != null)
    .sort((a, b) => a.load - b.load);
  if (reason !== "lowest_cost" || !chosen || !lightest || lightest.load >= chosen.load) return null;
  /** @param {{index: number}} term */
  const excess = ({ index }) => (lightest.terms[index] ?? 0) - (chosen.terms[index] ?? 0);
  const [largest] = termsOf(decision).sort((a, b) => excess(b) - excess(a));
  if (!largest || excess(largest) <= 0) return null;
  return `${address(lightest.engine)} has less load but would cost more, mostly for ${largest.meaning}.`;
}

/** @param {Candidate} candidate @param {Decision} decision @param {{index: number}[]} terms */
function candidateRow(candidate, { prompt, outcome, prefill_engine: prefill }, terms) {
  const { engine, chosen, cached, load, score } = candidate;
  const answerer = outcome === "held" ? "best for now" : prefill ? "decode" : "chosen";
  const role = chosen && html("span", { class: "tag" }, chosen === "answer" ? answerer : chosen);
  const floor = candidate.score_is_floor ? "≥ " : "";
  const cells = cellsOf(
    html("span", { class: "row" }, name(address(engine)), role),
    gauge(
      (cached ? "≈" : "") + count(cached),
      cached == null || !prompt ? null : ratio(cached, prompt.size),
      "cache wide",
    ),
    count(load),
    ...terms.map(({ index }) => hint(candidate.terms[index]?.toFixed(3) ?? UNKNOWN)),
    score == null ? UNKNOWN : floor + score.toFixed(3),
  );
  return html("tr", { class: chosen && "chosen" }, ...cells);
}

/** @param {Decision} decision */
function candidatesOf(decision) {
  const { candidates, prompt, score } = decision;
  if (candidates.length === 0) return null;
  const terms = termsOf(decision);
  const termHeadings = terms.map((term, i) =>
    html("th", { title: term.meaning }, `${i ? "+ " : ""}${term.name}`),
  );
  const headings = [
    "Candidate",
    "Cached",
    "Load",
    ...termHeadings,
    terms.length ? "= Score" : "Score",
  ];
  const rows = candidates.map((candidate) => candidateRow(candidate, decision, terms));
  const notes = [
    decision.policy && `${decision.policy}: ${decision.rule}`,
    prompt ? `“Cached” is the router's estimate, in ${prompt.unit}.` : "No cache was looked at.",
    score ? `The ${score.best} score wins. It is ${score.meaning}.` : "No score was needed.",
    ...terms.map((term) => `“${term.name}” prices ${term.meaning}.`),
    candidates.some((each) => each.score_is_floor) &&
      "≥ marks a first estimate: only the most promising are counted in full.",
    score && candidates.some((each) => each.score == null) && "Those with none were not sampled.",
    decision.candidate_count > rows.length &&
      `These are the leading ${rows.length} of ${plural(decision.candidate_count, "candidate")}.`,
  ];
  const note = html(
    "details",
    { class: "hint" },
    html("summary", {}, "How to read this"),
    ...notes.map((text) => text && html("p", {}, text)),
  );
  return html("div", {}, table("Candidates", headings, rows), note);
}

/** @param {Decision} decision */
export function working(decision) {
  const { prompt, rank, attempt } = decision;
  const remark = decision.remark ?? comparison(decision);
  return html(
    "div",
    { class: "working" },
    factList([
      ["Prompt", prompt && `${count(prompt.size)} ${prompt.unit}`],
      ["Decided after", duration(decision.placed_after_s)],
      ["Rank", rank != null && String(rank)],
      ["Attempt", attempt > 1 && String(attempt)],
    ]),
    remark && html("p", { class: "remark" }, remark),
    candidatesOf(decision),
  );
}
