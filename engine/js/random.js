// `Math.random` and `crypto`, from the run's random bytes.

import { randomFrom } from "../../guest-sdk/js/src/random.js";
import { natives } from "./natives.js";

/** Web Crypto's own limit. */
const MAX_RANDOM_BYTES = 65_536;

function getRandomValues(array) {
  const kind = ArrayBuffer.isView(array) ? array[Symbol.toStringTag] : "";
  if (!/int/i.test(kind)) {
    throw new DOMException("getRandomValues takes an array of integers", "TypeMismatchError");
  }
  if (array.byteLength > MAX_RANDOM_BYTES) {
    throw new DOMException(`getRandomValues gives at most ${MAX_RANDOM_BYTES} bytes`, "QuotaExceededError");
  }
  new Uint8Array(array.buffer, array.byteOffset, array.byteLength).set(natives.randomBytes(array.byteLength));
  return array;
}

/** Version 4 of RFC 9562. */
function randomUUID() {
  const bytes = natives.randomBytes(16);
  bytes[6] = (bytes[6] & 0x0f) | 0x40;
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  return bytes.toHex().replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

export function installRandom() {
  Math.random = randomFrom(() => [...new Uint32Array(natives.randomBytes(512).buffer)]);
  globalThis.crypto = { getRandomValues, randomUUID };
}
