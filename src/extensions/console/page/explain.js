// The form for POST /explain.

import { asBytes, ask, describeFailure, hasKey } from "./api.js";
import { verdict, working } from "./decision.js";
import { byId, fieldById, html, show } from "./dom.js";
import { factList } from "./widgets.js";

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

/** The form's headers, or what is wrong with them. */
function readHeaders() {
  const headers = new Headers();
  for (const line of fieldById("explain-headers").value.split("\n")) {
    if (line.trim() === "") continue;
    const [, header, value = ""] = /^\s*([\w!#$%&'*+.^`|~-]+)\s*:([^\0\r]*)$/.exec(line) ?? [];
    if (!header) return `“${line}” is not a header. Write NAME: VALUE.`;
    const isKey = hasKey() && header.toLowerCase() === "authorization";
    // A browser silently drops the headers that it keeps for itself.
    if (isKey || !new Request("explain", { headers: [[header, "x"]] }).headers.has(header)) {
      return `This page cannot set ${header}. Send the request to /explain with curl instead.`;
    }
    headers.append(header, asBytes(value));
  }
  return headers;
}

async function explanation() {
  const query = new URLSearchParams({ route: fieldById("explain-route").value.trim() });
  const headers = readHeaders();
  if (typeof headers === "string") return [html("p", { class: "error" }, headers)];
  try {
    /** @type {Decision} */
    const decision = await ask(`explain?${query}`, body.value, headers);
    return [
      verdict(decision.outcome === "sent" ? "It would go to" : "It would be", decision),
      factList([
        ["Target", decision.target],
        ["Path", decision.route],
      ]),
      working(decision),
    ];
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
