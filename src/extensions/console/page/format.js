export const UNKNOWN = "–";

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const timeOfDay = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });

/** @typedef {number | null | undefined} Figure */

/** @param {Figure} value */
export const count = (value) => (value == null ? UNKNOWN : whole.format(value));

/** @param {Figure} value */
export const rounded = (value) => (value == null ? UNKNOWN : brief.format(value));

/** @param {Figure} share */
export const percent = (share) => (share == null ? UNKNOWN : `${Math.round(100 * share)}%`);

/** @param {Figure} seconds */
export function duration(seconds) {
  if (seconds == null) return UNKNOWN;
  return seconds < 0.9995 ? `${brief.format(1000 * seconds)} ms` : `${brief.format(seconds)} s`;
}

/** @param {number} unixSeconds */
export const clock = (unixSeconds) => timeOfDay.format(1000 * unixSeconds);

/** @param {number} amount @param {string} noun */
export const plural = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;

/** @param {string} url */
export const address = (url) => url.replace(/^http:\/\//, "");

/** @param {number} part @param {number} total */
export const ratio = (part, total) => (total > 0 ? part / total : null);
