// One request that has ended: its outcome in a few words, and all that is known of it.

import { expectedShare, verdict, working } from "./decision.js";
import { html } from "./dom.js";
import { clock, count, duration, percent, ratio } from "./format.js";
import { timeline } from "./timeline.js";
import { factList, hint, status } from "./widgets.js";

/** @param {EndedRequest} request */
export function outcomeOf({ ending, status: code, is_slow: isSlow, attempts }) {
  if (ending === "failed") return status(code < 400 ? "broke off" : `failed, ${code}`, "bad");
  if (ending === "refused") return status(`refused, ${code}`, "warn");
  const wasRetried = attempts.slice(0, -1).some((attempt) => attempt.went_wrong);
  const words = [
    ending === "left" ? "client left" : String(code),
    wasRetried && "retried",
    isSlow && "slow",
  ];
  return status(
    words.filter(Boolean).join(", "),
    wasRetried || isSlow ? "warn" : ending === "left" ? "idle" : "good",
  );
}

/** What the engine reported, beside what the router expected. @param {EndedRequest} request */
function cacheFact({ cached_tokens: cached, prompt_tokens: prompt, decisions }) {
  const decision = decisions.at(-1);
  const expected = decision ? expectedShare(decision) : null;
  if (cached === null && expected === null) return null;
  const reported =
    cached === null
      ? "not reported by the engine"
      : `${percent(ratio(cached, prompt))} reported by the engine`;
  return expected === null
    ? reported
    : `${reported}, ≈${percent(expected)} estimated by the router`;
}

/** @param {EndedRequest} request */
function factsOf(request) {
  const { route, target, model, blame, prompt_tokens: prompt, output_tokens: output } = request;
  const [about, note] = request.tokens_are_estimates ? ["≈", ", estimated"] : ["", ""];
  return factList([
    ["Request", request.id],
    [
      "Arrived",
      `${new Date(1000 * request.time).toLocaleDateString("en-CA")} ${clock(request.time)}`,
    ],
    ["Status", String(request.status)],
    ["At fault", blame !== "none" && `the ${blame}`],
    ["Path", request.path],
    ["Route", route],
    [request.is_fallback ? "Fallback" : "Target", target !== route && (target ?? model)],
    ["Tenant", request.tenant],
    ["Engine id", request.engine_id],
    ["First token", request.ttft_s !== null && duration(request.ttft_s)],
    ["In all", duration(request.total_s)],
    [
      "Tokens",
      prompt + output > 0 && `${about}${count(prompt)} in, ${about}${count(output)} out${note}`,
    ],
    ["Cached", cacheFact(request)],
  ]);
}

/** @param {EndedRequest} request */
export function story(request) {
  const { decisions, attempts, cause } = request;
  const placements = decisions.map((decision) =>
    html(
      "div",
      {},
      verdict(decision.outcome === "sent" ? "Placed on" : "It was", decision),
      working(decision),
    ),
  );
  return html(
    "div",
    { class: "detail" },
    factsOf(request),
    cause && html("p", { class: "remark" }, html("bdi", {}, cause)),
    timeline(request),
    ...placements,
    placements.length === 0 &&
      attempts.length > 0 &&
      hint("Its placement was not sampled, or is no longer kept."),
  );
}
