// Web APIs, from libraries. QuickJS has `atob`, `btoa` and `DOMException` itself.

import "./text-encoding.js";
import "core-js/stable/structured-clone.js";

import { URL, URLSearchParams } from "whatwg-url";

import { natives } from "./natives.js";

const performance = { timeOrigin: 0, now: () => natives.nowMs() - performance.timeOrigin };

/** Makes `performance` count from now. */
export const startClock = () => void (performance.timeOrigin = natives.nowMs());

export function installWebApis() {
  Object.assign(globalThis, { URL, URLSearchParams, performance, self: globalThis });
}
