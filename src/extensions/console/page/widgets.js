// Pieces that several panels use.

import { html, svg } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */

/** Somebody else's text, which may be long or run right to left. @param {string} text */
export const name = (text) => html("bdi", { class: "name" }, text);

/** A name that lists its requests when pressed. @param {string} text @param {string} key */
export const finder = (text, key = text) =>
  html("button", { class: "link", "data-find": key, title: "Show its requests" }, name(text));

/** @param {string} text @param {string} tone good, warn, bad or idle */
export const status = (text, tone) => html("span", { class: `status ${tone}` }, text);

/** @param {Child[]} text */
export const hint = (...text) => html("span", { class: "hint" }, ...text);

/** @param {string} title @param {string} advice */
export const empty = (title, advice) =>
  html("div", { class: "empty" }, html("strong", {}, title), hint(advice));

/** A figure beside its bar. @param {string} text @param {number | null | undefined} share */
export function gauge(text, share, tone = "") {
  const width = `${(100 * Math.min(Math.max(share ?? 0, 0), 1)).toFixed(1)}%`;
  const bar = svg("svg", { "aria-hidden": "true" }, svg("rect", { width, height: "100%" }));
  return html("span", { class: `gauge ${tone}` }, html("span", {}, text), share != null && bar);
}

/** @param {Child[]} cells */
export const cellsOf = (...cells) => cells.map((cell) => html("td", {}, cell));

/** @param {string} label @param {(Element | string)[]} headings @param {Element[]} rows */
export function table(label, headings, rows) {
  const cells = headings.map((each) => (each instanceof Element ? each : html("th", {}, each)));
  // On a phone each row becomes a card, in which a cell shows its own heading.
  for (const row of rows) {
    cells.forEach((cell, i) => row.children[i]?.setAttribute("data-label", cell.textContent ?? ""));
  }
  const head = html("thead", {}, html("tr", {}, ...cells));
  const whole = html("table", { "aria-label": label }, head, html("tbody", {}, ...rows));
  return html("div", { class: "scroll" }, whole);
}

/** Facts in a line. Those with no value are left out. @param {[string, string | false | null][]} facts */
export function factList(facts) {
  const items = facts.map(
    ([label, value]) => value && html("li", {}, hint(label), " ", name(value)),
  );
  return html("ul", { class: "facts" }, ...items);
}

/** Whether a list should stand still, because somebody aims at a row. @param {Element} list */
export const isAimedAt = (list) =>
  (matchMedia("(hover: hover)").matches && list.querySelector("ol:hover") !== null) ||
  list.querySelector("ol :focus-visible") !== null;

/** @param {string[]} labels */
export const listLabels = (labels) =>
  html(
    "div",
    { class: "summary labels", "aria-hidden": "true" },
    ...labels.map((text) => html("span", {}, text)),
  );

/** True if each word of `filter` is in some text. @param {string} filter @param {(string | null)[]} texts */
export function matches(filter, texts) {
  const all = texts.join(" ").toLowerCase();
  return filter
    .toLowerCase()
    .split(/\s+/)
    .every((word) => all.includes(word));
}
