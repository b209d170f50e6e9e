// What a real host refuses, however it is configured. Each check throws the host's `validation_error`.

import { RefusedError } from "../errors.js";
import { MAX_DEPTH, byteLength, depthOf, tryParse } from "./json.js";

const MAX_NAME_SIZE = 16 << 10;
const MAX_MESSAGE_SIZE = 16 << 10;
const MAX_STATE_KEY_SIZE = 1 << 10;
const MAX_PAYLOAD_SIZE = 1 << 20;
const MAX_PAYLOAD_DEPTH = 128;

/**
 * @param {string} reason
 * @param {string} message
 */
const invalid = (reason, message) => new RefusedError({ code: "validation_error", message, details: { reason } });

/** @param {string} message */
const malformed = (message) => invalid("malformed-request", message);

/**
 * The SDK has already refused an empty key, and arguments that do not start as an object.
 * @param {import("./requests.js").EncodedCall} call
 */
export function checkCall({ name, arguments: text = "{}", idempotencyKey }) {
  if (byteLength(name) > MAX_NAME_SIZE) throw invalid("too-long", "the tool's name is longer than 16 KiB");
  if (byteLength(idempotencyKey ?? "") > MAX_NAME_SIZE) throw invalid("too-long", "the idempotency key is longer than 16 KiB");
  if (tryParse(text) === undefined) throw invalid("arguments-not-object", "the arguments are not JSON");
  if (depthOf(text) > MAX_DEPTH) throw invalid("arguments-too-deep", `the arguments nest more than ${MAX_DEPTH} deep`);
}

/** @param {string} key */
export function checkStateKey(key) {
  if (byteLength(key) > MAX_STATE_KEY_SIZE) throw malformed("a key of the state is at most 1 KiB");
}

/**
 * @param {string} what Names the text in the error.
 * @param {string | undefined} text
 */
export function checkPayload(what, text) {
  if (text === undefined) return;
  if (byteLength(text) > MAX_PAYLOAD_SIZE) throw malformed(`${what} is larger than 1 MiB`);
  if (tryParse(text) === undefined) throw malformed(`${what} is not JSON`);
  if (depthOf(text) > MAX_PAYLOAD_DEPTH) throw malformed(`${what} nests more than ${MAX_PAYLOAD_DEPTH} deep`);
}

/**
 * @param {string} message
 * @param {string} what Names the payload in the error.
 * @param {string | undefined} payload
 */
export function checkWait(message, what, payload) {
  checkPayload(what, payload);
  if (message === "" || byteLength(message) > MAX_MESSAGE_SIZE) throw malformed("the message is from 1 byte to 16 KiB");
}

/** @param {string} name */
export function checkSignalName(name) {
  const isAllowed = /^[\w.:-]{1,128}$/.test(name) && !/^\.+$/.test(name);
  if (!isAllowed) throw malformed("a signal's name is 1 to 128 ASCII letters, digits and `._-:`");
}
