// The host's API. Paths are relative to the page, and bodies are `Raw`, so that no number is rounded.

import { Raw, stringify } from "./raw.js";
import { session } from "./session.js";

/** A read may wait for a slow server's list of tools. */
const LONGEST_READ_MS = 45_000;
/** A change may wait for a run to end. */
const LONGEST_CHANGE_MS = 330_000;
const UNANSWERED = "packhost unanswered";
const UNREACHABLE = "The host does not answer.";

/** Ids are `<tenant>/<opaque>`. */
export const tenantOf = (id) => id.split("/")[0];

/** The path of a run or an effect. A proxy may turn `%2F` back into a slash, but leaves `~2F`. */
export const pathOf = (kind, id) => `${kind}/${encodeURIComponent(id).replace("%2F", "~2F")}`;

/** The elements of a list in a body. */
export const listOf = (body, name) => body.member(name)?.elements() ?? [];

/** Leaves out the parameters that have no value. */
export function withQuery(path, parameters) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  return query.size ? `${path}?${query}` : path;
}

function headersFor({ tenant, user, idempotencyKey }) {
  const headers = { authorization: `Bearer ${session.key}` };
  if (tenant) headers["packhost-tenant"] = tenant;
  // A header holds bytes, and the host reads these as UTF-8.
  if (user) headers["packhost-user"] = String.fromCharCode(...new TextEncoder().encode(user));
  if (idempotencyKey) headers["idempotency-key"] = idempotencyKey;
  return headers;
}

/** Gives the body, or throws an error that has the `status`. A proxy may answer in place of the host. */
function readAnswer(status, mediaType, text) {
  const isJson = mediaType?.startsWith("application/json");
  if (status === 204 || (status < 300 && isJson)) return new Raw(text || "null");
  const hostsMessage = isJson && new Raw(text).member("message")?.parse();
  const proxysMessage = status === 413 ? "A proxy in front of the host finds this too large." : `${UNREACHABLE} A proxy answered ${status}.`;
  throw Object.assign(new Error(hostsMessage || proxysMessage), { status });
}

/** Gives `{ body, headers }`. The options are `body`, `tenant`, `user`, `idempotencyKey` and `signal`. */
export async function exchange(method, path, options = {}) {
  const headers = headersFor(options);
  const body = options.body === undefined ? undefined : stringify(options.body);
  if (body) headers["content-type"] = "application/json";
  const timeout = AbortSignal.timeout(method === "GET" ? LONGEST_READ_MS : LONGEST_CHANGE_MS);
  const signal = options.signal ? AbortSignal.any([timeout, options.signal]) : timeout;
  let response;
  let text;
  try {
    response = await fetch(path, { method, headers, body, signal, cache: "no-store" });
    text = await response.text();
  } catch (cause) {
    throw new Error(method === "GET" ? UNREACHABLE : `${UNREACHABLE} It may have done this all the same.`, { cause });
  }
  return { body: readAnswer(response.status, response.headers.get("content-type"), text), headers: response.headers };
}

export const request = async (method, path, options) => (await exchange(method, path, options)).body;

export const get = (path, options) => request("GET", path, options);

/** Posts to a route of one run or effect, in that one's own tenant. */
export const postTo = (kind, id, rest, options) => request("POST", pathOf(kind, id) + rest, { ...options, tenant: tenantOf(id) });

/** Puts a file. `onProgress` gets the bytes sent so far, which `fetch` cannot tell. */
export async function upload(path, file, { tenant, onProgress }) {
  const transfer = new XMLHttpRequest();
  transfer.open("PUT", path);
  for (const [name, value] of Object.entries(headersFor({ tenant }))) transfer.setRequestHeader(name, value);
  transfer.upload.addEventListener("progress", ({ loaded }) => onProgress(loaded));
  const ended = new Promise((resolve) => transfer.addEventListener("loadend", resolve));
  transfer.send(file);
  await ended;
  if (!transfer.status) throw new Error(`The upload broke off. ${UNREACHABLE}`);
  return readAnswer(transfer.status, transfer.getResponseHeader("content-type"), transfer.responseText);
}

/** `crypto.randomUUID` is missing on a page that came over plain HTTP. */
export function uuid() {
  const digit = () => (crypto.getRandomValues(new Uint8Array(1))[0] % 16).toString(16);
  return "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replaceAll("x", digit);
}

/** Posts a request that starts a run, and gives the run's id. Repeated before it was answered, even after a reload, it starts no second. */
export async function startRun(path, { tenant, body }) {
  const text = stringify([path, tenant, body]);
  const unanswered = JSON.parse(sessionStorage.getItem(UNANSWERED));
  const idempotencyKey = unanswered?.text === text ? unanswered.idempotencyKey : uuid();
  sessionStorage.setItem(UNANSWERED, JSON.stringify({ text, idempotencyKey }));
  const started = await request("POST", path, { tenant, body, idempotencyKey });
  if (sessionStorage.getItem(UNANSWERED)?.includes(idempotencyKey)) sessionStorage.removeItem(UNANSWERED);
  return started.parse().runId;
}
