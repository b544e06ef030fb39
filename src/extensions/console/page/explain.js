// The form for POST /explain.

import { ask, describeFailure } from "./api.js";
import { destination, reasonOf, working } from "./decision.js";
import { byId, fieldById, html, show } from "./dom.js";
import { hint } from "./widgets.js";

const body = fieldById("explain-body");
let latestQuestion = 0;

/** Fills the form until the reader writes in it. @param {State["models"]} models */
export function suggestRequest([model]) {
  const example = `{
  "model": ${JSON.stringify(model?.name ?? "")},
  "messages": [
    {"role": "user", "content": "Hi"}
  ]
}`;
  if (body.defaultValue !== example) body.defaultValue = example;
}

async function explanation() {
  const query = new URLSearchParams({ route: fieldById("explain-route").value.trim() });
  try {
    /** @type {Decision} */
    const decision = await ask(`explain?${query}`, body.value);
    const lead = hint(decision.outcome === "sent" ? "It would go to" : "It would be");
    const verdict = html(
      "p",
      { class: "row verdict" },
      lead,
      destination(decision),
      reasonOf(decision),
    );
    return [verdict, working(decision)];
  } catch (error) {
    return [html("p", { class: "error" }, describeFailure(error))];
  }
}

byId("explain-form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const number = ++latestQuestion;
  const parts = await explanation();
  if (number === latestQuestion) show(byId("explanation"), ...parts);
});
