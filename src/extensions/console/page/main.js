// Polls the router and hands what it says to the panels.

import { ask, describeFailure, hasKey, Refusal, setKey } from "./api.js";
import { showAttention } from "./attention.js";
import { addDecisions } from "./decisions.js";
import { showDemo } from "./demo.js";
import { byId, fieldById, html, show } from "./dom.js";
import { showEngines } from "./engines.js";
import { suggestRequest } from "./explain.js";
import { clock } from "./format.js";
import { showModels } from "./models.js";
import { addSamples } from "./plots.js";
import { refreshRequests } from "./requests.js";
import { showTraffic } from "./traffic.js";
import { hint } from "./widgets.js";

// A large fleet's state is large, so it is fetched less often.
const ENGINES_PER_SECOND = 300;
const LONGEST_PERIOD_S = 5;

let seen = { instance: "", samples: "0", decisions: "0" };
let updatedAt = 0;
let periodS = 1;
let isPaused = false;
let failure = "";
let needsKey = false;
let timer = 0;
let latestPoll = 0;

/** @param {string} text @param {string} tone */
function showConnection(text, tone, trouble = "") {
  byId("connection").className = `status ${tone}`;
  show(byId("connection"), text);
  show(byId("trouble"), trouble);
  byId("trouble").hidden = !trouble;
  byId("dashboard").classList.toggle("stale", trouble !== "");
}

function showAccess() {
  byId("key-form").hidden = !needsKey;
  for (const id of ["dashboard", "policy", "pause"]) byId(id).hidden = needsKey;
  byId("forget-key").hidden = !hasKey();
}

/** @param {string} problem */
function askForKey(problem) {
  needsKey = true;
  setKey("");
  showAccess();
  showConnection("Locked", "idle");
  show(byId("key-error"), problem);
  byId("key").focus();
}

/** @param {State} state @param {Demo | null} demo */
function showState(state, demo) {
  const isNewRouter = state.instance !== seen.instance;
  seen = {
    instance: state.instance,
    samples: String(state.samples.last),
    decisions: String(state.decisions.last),
  };
  updatedAt = Date.now() / 1000;
  failure = "";
  periodS = Math.min(Math.max(state.engines.length / ENGINES_PER_SECOND, 1), LONGEST_PERIOD_S);
  showAccess();
  showConnection("Live", "good");
  show(byId("policy"), html("code", { class: "pill" }, state.policy), hint(state.rule));
  show(
    byId("about"),
    `warmroute ${state.version}. Heavy traffic shows as a sample of its decisions. No prompt text is kept.`,
  );
  showDemo(demo, state.policy);
  addSamples(state.samples.entries, isNewRouter);
  showEngines(state.engines, demo);
  showAttention(state);
  showTraffic(state);
  showModels(state);
  refreshRequests();
  addDecisions(state.decisions.entries, isNewRouter);
  suggestRequest(state.models);
}

/** @param {unknown} error */
function showFailure(error) {
  if (error instanceof Refusal && [401, 403].includes(error.status)) {
    const problem = error.status === 403 ? "That is not an admin key." : "That key is not known.";
    askForKey(hasKey() ? problem : "");
    return;
  }
  const age = updatedAt ? ` This is how things stood at ${clock(updatedAt)}.` : "";
  failure = describeFailure(error) + age;
  showConnection("Disconnected", "bad", `${failure} Trying again…`);
}

/** Starts afresh: the reply to any earlier poll is dropped. */
async function poll() {
  clearTimeout(timer);
  const number = ++latestPoll;
  if (isPaused || needsKey || (document.hidden && updatedAt)) return;
  try {
    /** @type {State} */
    const state = await ask(`console/state?${new URLSearchParams(seen)}`);
    const demo = state.demo ? await ask("console/demo") : null;
    if (number === latestPoll) showState(state, demo);
  } catch (error) {
    if (number === latestPoll) showFailure(error);
  }
  if (number === latestPoll) timer = setTimeout(poll, 1000 * periodS);
}

/** @param {boolean} wanted */
function setPaused(wanted) {
  isPaused = wanted;
  show(byId("pause"), isPaused ? "Resume" : "Pause");
  if (isPaused) showConnection(`Paused at ${clock(updatedAt)}`, "idle", failure);
  poll();
}

byId("pause").addEventListener("click", () => setPaused(!isPaused));
byId("forget-key").addEventListener("click", () => {
  setKey("");
  location.reload();
});
byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  setKey(fieldById("key").value.trim());
  fieldById("key").value = "";
  needsKey = false;
  poll();
});
document.addEventListener("visibilitychange", poll);
document.addEventListener("demo-changed", () => setPaused(false));
poll();
