// The controls that only `warmroute demo` has.

import { ask, describeFailure } from "./api.js";
import { byId, html, onPress, show } from "./dom.js";
import { address, count, duration, percent, ratio } from "./format.js";
import { cellsOf, table } from "./widgets.js";

/** @param {object} order */
async function send(order) {
  try {
    await ask("console/demo", JSON.stringify(order));
    show(byId("demo-error"));
    document.dispatchEvent(new Event("demo-changed"));
  } catch (error) {
    show(byId("demo-error"), describeFailure(error));
  }
}

/** @param {string} fleet @param {Tally} tally */
function scoreRow(fleet, tally) {
  const cells = cellsOf(
    html("span", {}, `${fleet}, by `, html("code", {}, tally.policy)),
    duration(ratio(tally.first_token_s, tally.requests)),
    percent(ratio(tally.cached_tokens, tally.prompt_tokens)),
    count(tally.requests),
    count(tally.failed),
  );
  return html("tr", {}, ...cells);
}

/** @param {Demo | null} demo @param {string} current the policy */
export function showDemo(demo, current) {
  byId("demo").hidden = !demo;
  if (!demo) return;
  const buttons = demo.policies.map((policy) =>
    html("button", { "data-policy": policy, "aria-pressed": String(policy === current) }, policy),
  );
  show(byId("demo-policies"), ...buttons);
  const headings = ["Since the policy was set", "First token", "Cached", "Served", "Failed"];
  const rows = [scoreRow("This fleet", demo.routed), scoreRow("Its twin", demo.twin)];
  show(byId("demo-scores"), table("Comparison", headings, rows));
}

const ORDERS = {
  Fail: { sickness: "errors" },
  Slow: { sickness: "slow" },
  Kill: { alive: false },
  Heal: { sickness: "none" },
  Revive: { alive: true },
};

/** For the table of engines. @param {Demo} demo @param {string} url */
export function demoButtons(demo, url) {
  const engine = demo.engines.find((each) => each.url === url);
  const isWell = engine?.alive && engine.sickness === "none";
  /** @type {(keyof typeof ORDERS)[]} */
  const verbs = isWell ? ["Fail", "Slow", "Kill"] : [engine?.alive ? "Heal" : "Revive"];
  const buttons = verbs.map((verb) => {
    const attributes = {
      class: isWell ? "small danger" : "small primary",
      "aria-label": `${verb} ${address(url)}`,
      "data-order": JSON.stringify({ engine: url, ...ORDERS[verb] }),
    };
    return html("button", attributes, verb);
  });
  return html("span", { class: "row" }, ...buttons);
}

onPress(byId("demo-policies"), "data-policy", (policy) => send({ policy }));
onPress(byId("engines"), "data-order", (order) => send(JSON.parse(order)));
