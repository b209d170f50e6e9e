import assert from "node:assert/strict";
import { test } from "node:test";

import { FakeHost, text } from "packhost-sdk/testing";

import { greet } from "./index.ts";

test("the greeting is posted", async () => {
  const host = new FakeHost().onTool("chat", "post_message", text("sent"));
  assert.deepEqual(await greet(host.context(), { name: "Ada", channel: "#hello" }), { greeting: "Hello, Ada!" });
  assert.deepEqual(host.calls[0].arguments, { channel: "#hello", text: "Hello, Ada!" });
});
