// Runs a node under plain `node --test`, against scripted answers or a recorded run, and with no wasm build.

export {
  accepted,
  declined,
  expired,
  loginRequired,
  rpcError,
  structured,
  text,
  toolError,
  unavailable,
  unknownOutcome,
} from "./testing/answers.js";
export { FakeHost } from "./testing/host.js";
