// Pieces that several panels use.

import { html, svg } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */

/** Somebody else's text, which may be long or run right to left. @param {string} text */
export const name = (text) => html("bdi", { class: "name", title: text }, text);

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
  const head = html("thead", {}, html("tr", {}, ...cells));
  const whole = html("table", { "aria-label": label }, head, html("tbody", {}, ...rows));
  return html("div", { class: "scroll" }, whole);
}

/** True if each word of `filter` is in some text. @param {string} filter @param {(string | null)[]} texts */
export function matches(filter, texts) {
  const all = texts.join(" ").toLowerCase();
  return filter
    .toLowerCase()
    .split(/\s+/)
    .every((word) => all.includes(word));
}
