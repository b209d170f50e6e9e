// The host's API. The key is kept in this page's memory only.

import { Raw, stringify } from "./raw.js";

const LONGEST_WAIT_MS = 330_000;

export const session = { key: "", tenant: "", me: undefined };

export const can = (...scopes) => scopes.some((scope) => session.me.scopes.includes(scope));

/** Ids are `<tenant>/<opaque>`. */
export const tenantOf = (id) => id.split("/")[0];

/** Gives the body as a `Raw`, so that no number is rounded. The path is relative to the page. */
export async function request(method, path, { body, tenant = session.tenant, user } = {}) {
  const isFile = body instanceof Blob;
  const headers = { authorization: `Bearer ${session.key}` };
  if (tenant) headers["packhost-tenant"] = tenant;
  // A header holds bytes, and the host reads these as UTF-8.
  if (user) headers["packhost-user"] = String.fromCharCode(...new TextEncoder().encode(user));
  if (body !== undefined) headers["content-type"] = isFile ? "application/wasm" : "application/json";
  const sent = isFile || body === undefined ? body : stringify(body);
  const options = { method, headers, body: sent, signal: AbortSignal.timeout(LONGEST_WAIT_MS) };
  const response = await fetch(path, options).catch(() => {
    throw new Error("The host cannot be reached.");
  });
  const answer = new Raw((await response.text()) || "null");
  if (response.ok) return answer;
  const message = answer.member("message")?.parse() ?? `The host answered ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

export const get = (path, options) => request("GET", path, options);

/** A route of one run or effect, in that one's tenant. */
export function about(kind, id, method, rest, body) {
  return request(method, `${kind}/${encodeURIComponent(id)}/${rest}`, { body, tenant: tenantOf(id) });
}

/** The elements of a list in a body. */
export const listOf = (body, name) => body.member(name)?.elements() ?? [];

/** `crypto.randomUUID` is missing on a page that came over plain HTTP. */
export function uuid() {
  const digit = () => (crypto.getRandomValues(new Uint8Array(1))[0] % 16).toString(16);
  return "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replaceAll("x", digit);
}
