// Each model, and where its token ids come from.

import { byId, html, show } from "./dom.js";
import { count, plural } from "./format.js";
import { empty, hint, name, status } from "./widgets.js";

/** @type {Record<string, string>} */
const SOURCES = {
  loading: "Tokenizer is loading",
  none: "Needs no tokenizer",
  folder: "Tokenizer from a folder",
  cache: "Tokenizer from the Hugging Face cache",
  hub: "Tokenizer from the Hugging Face Hub",
  engine: "Tokenized by its engines",
};

/** @param {Model} model @param {Engine[]} fleet */
function item({ name: title, engines, held, tokenizer }, fleet) {
  const serving = fleet.filter(({ models }) => models.includes(title));
  const sick = serving.filter(({ troubles }) => troubles.length > 0).length;
  const parts = [
    plural(serving.length, "engine"),
    sick && `${count(sick)} in trouble`,
    held && `${count(held)} held`,
  ];
  const size = parts.filter(Boolean).join(", ");
  const source = tokenizer ? (SOURCES[tokenizer.source] ?? tokenizer.source) : "No tokenizer";
  const detail = tokenizer ? tokenizer.detail : "This policy reads no tokens.";
  return html(
    "li",
    {},
    html("div", { class: "row" }, name(title), status(size, engines && !sick ? "good" : "bad")),
    html("div", {}, source),
    detail && hint(html("bdi", {}, detail)),
  );
}

/** @param {OutsideModel} model */
function outsideItem({ name: title, provider }) {
  const heading = html("div", { class: "row" }, name(title), status("external", "idle"));
  return html("li", {}, heading, html("div", {}, "Served by ", name(provider)));
}

/** @param {State} state */
export function showModels({ models, engines }) {
  const content = models.length
    ? html(
        "ul",
        {},
        ...models.map((each) => ("provider" in each ? outsideItem(each) : item(each, engines))),
      )
    : empty("No models yet", "No engine has said what it serves.");
  show(byId("models"), content);
}
