export { accepted, declined, expired, loginRequired, rpcError, structured, text, toolError, unavailable, unknownOutcome, } from "./testing/answers.js";
export { FakeHost } from "./testing/host.js";
