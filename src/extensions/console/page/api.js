// Talks to the router. Paths are relative, so that the console works under any prefix.

const KEY_ITEM = "warmroute-admin-key";
const TIMEOUT_MS = 10_000;

/** The router answered, with an error. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

let key = "";
try {
  key = sessionStorage.getItem(KEY_ITEM) ?? "";
} catch {
  // The browser forbids storage, so the key lasts until a reload.
}

export const hasKey = () => key !== "";

/** @param {string} text */
export function setKey(text) {
  key = text;
  try {
    sessionStorage.setItem(KEY_ITEM, text);
  } catch {
    // As above.
  }
}

/** A header takes bytes. @param {string} text */
export const asBytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));

/**
 * A GET, or with `body` a POST.
 * @param {string} path @param {string} [body] @returns {Promise<any>}
 */
export async function ask(path, body, headers = new Headers()) {
  if (key) headers.set("Authorization", `Bearer ${asBytes(key)}`);
  if (body !== undefined) headers.set("Content-Type", "application/json");
  const method = body === undefined ? "GET" : "POST";
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const reply = await fetch(path, { method, headers, body, signal });
  if (reply.ok) return reply.json();
  const problem = await reply.json().catch(() => null);
  const message = [problem?.error?.message, problem?.error, problem?.detail].find(
    (each) => typeof each === "string",
  );
  throw new Refusal(reply.status, message ?? reply.statusText);
}

/** @param {unknown} error from `ask` */
export function describeFailure(error) {
  if (!(error instanceof Refusal)) return "The router does not answer.";
  return `The router answered ${error.status}: ${error.message.replace(/\.?$/, ".")}`;
}
