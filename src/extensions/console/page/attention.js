// The worst of what is wrong, at the top of the page.

import { byId, html, show } from "./dom.js";
import { titleOf } from "./engines.js";
import { count } from "./format.js";
import { finder, hint } from "./widgets.js";

const MOST_OF_A_KIND = 3;

/**
 * @template {{troubles: string[]}} Item
 * @param {string} kind @param {Item[]} items @param {(item: Item) => Element} title
 */
function lines(kind, items, title) {
  const troubled = items.filter(({ troubles }) => troubles.length > 0);
  const more = troubled.length - MOST_OF_A_KIND;
  const listed = troubled
    .slice(0, MOST_OF_A_KIND)
    .map((item) => html("li", {}, `${kind} `, title(item), `: ${item.troubles.join("; ")}.`));
  return more > 0 ? [...listed, html("li", {}, hint(`${count(more)} more below`))] : listed;
}

/** @param {State} state */
export function showAttention({ routes, engines, tenants }) {
  /** @param {Traffic} route */
  const routeTitle = ({ name, target }) =>
    target && target !== name ? finder(`${name} → ${target}`, target) : finder(name);
  const all = [
    ...lines("Route", routes, routeTitle),
    ...lines("Engine", engines, (engine) => finder(titleOf(engine), engine.url)),
    ...lines("Tenant", tenants, ({ name }) => finder(name)),
  ];
  byId("attention").hidden = all.length === 0;
  show(byId("attention"), ...all);
}
