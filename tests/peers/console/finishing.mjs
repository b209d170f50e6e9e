// People can finish what they came for.

import assert from "node:assert/strict";

import { PROBE, call } from "./tools.mjs";

export async function search({ page, api, button, count, invoke, rows, see, signIn }) {
  await api("PUT /packs?name=needle", "throw 1");
  const { runId } = await api("POST /runs", { workflowId: "needle.main", tags: ["invoice 7", "eu"] }, { user: "ada" });
  for (let number = 0; number < 101; number++) await invoke([]);
  await signIn("a", "#/runs");
  await count(rows, 100);

  async function searchBy(fill, expected = 1) {
    await page.getByRole("link", { name: "Clear" }).click();
    await count(rows, 100);
    await fill();
    await count(rows, expected);
    await see(expected ? "needle.main" : "No run matches");
  }
  const typed = (label, text) => async () => {
    await page.getByLabel(label, { exact: true }).fill(text);
    await button("Search").click();
  };
  await searchBy(typed("Id", runId));
  await searchBy(typed("Id", `…${runId.slice(-12)}`));
  await searchBy(typed("Node", "NEEDLE"));
  await searchBy(typed("Tag", "invoice"), 0);
  await searchBy(typed("Tag", "invoice 7"));
  await searchBy(typed("User", "ada"));
  await searchBy(() => page.getByRole("search").getByRole("combobox").selectOption("failed"));
  // The browser is five and a half hours ahead of UTC.
  const inMinutes = (minutes) => new Date(Date.now() + (330 + minutes) * 60_000).toISOString().slice(0, 16);
  await searchBy(typed("Started from", inMinutes(2)), 0);
  await page.reload();
  assert.ok((await page.getByLabel("Started from").inputValue()) >= inMinutes(0));
  await searchBy(typed("Started before", inMinutes(-60)), 0);

  await page.getByRole("link", { name: "Clear" }).click();
  await page.getByRole("link", { name: "Older" }).click();
  await count(rows, 2);
}

export async function ledger({ page, api, button, card, count, invoke, rows, see, signIn, visit }) {
  await invoke([{ batch: Array.from({ length: 53 }, (_, n) => call("lost", { n }).call) }]);
  await invoke([call("transfer", { amount: 800 })]);
  await signIn();
  await button("Decline", card("800")).click();
  await count(card("unknown outcome"), 50);
  await page.getByRole("link", { name: "Later unknown writes" }).click();
  await count(card("unknown outcome"), 3);
  const last = card("unknown outcome").last();
  await last.getByLabel("What happened").selectOption("It took no effect");
  await last.getByLabel("What the pack is told").fill("it never came");
  await last.getByLabel("How you know").fill("bank statement 42");
  await button("Settle", last).click();
  await see("You settled this");
  assert.equal((await api("GET /effects?state=unknown")).effects.length, 52);

  await visit("Ledger");
  await page.getByLabel("State").selectOption("unknown");
  await count(rows, 52);
  await rows.last().getByRole("link").first().click();
  await button("Settle").waitFor();
  await visit("Ledger");
  await page.getByRole("link", { name: "Decisions" }).click();
  for (const text of ["s transfer", "declined", "operator:root", '"amount":800']) await see(text, rows);
  await page.getByRole("link", { name: "Settled writes" }).click();
  for (const text of ["took no effect", "operator:root", "bank statement 42"]) await see(text, rows);
  await rows.getByRole("link").click();
  await page.getByRole("heading", { name: "Write", exact: true }).waitFor();
  await see("bank statement 42");
}

export async function links({ page, url, button, invoke, see, signIn }) {
  const { runId } = await invoke([{ log: "in tenant b" }], { tenant: "b" });
  for (const path of ["/", "/console/"]) {
    await page.goto(`${url}${path}#/runs`);
    assert.equal(page.url(), `${url}/console#/runs`);
  }
  await signIn("root", `#/run/${encodeURIComponent(runId)}`);
  await see("in tenant b");
  const places = {
    "#/runs?tenant=b&status=completed": PROBE,
    "#/ledger/decisions?tenant=b": "No approval or question has ended",
    "#/attention?tenant=b": "Nothing needs you in the tenant b",
    "#/script?tenant=b": "its writes are real",
    "#/packs?tenant=b": "private.test.probe",
    "#/schedules?tenant=b": "No schedules",
    "#/catalog?tenant=b": "mcp:s.transfer",
    "#/servers?tenant=b": "reachable",
    "#/logins?tenant=b": "No logins",
    "#/tenants": "the config",
    "#/tenant/b": "Usage",
    "#/run/b%2": "There is no tenant",
    "#/nowhere": "no such page",
  };
  for (const [place, text] of Object.entries(places)) {
    await page.goto(`${url}/console${place}`);
    await page.reload();
    await see(text);
    assert.equal(page.url(), `${url}/console${place}`);
  }
  assert.deepEqual(await page.context().storageState({ indexedDB: true }), { cookies: [], origins: [] });
  await button("Sign out").click();
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);

  await signIn("approver", "#/tenants");
  await see("needs an operator's key");
  assert.deepEqual(await page.getByRole("navigation").getByRole("link").allInnerTexts(), ["Attention", "Ledger"]);
}

export async function questionForm({ page, api, button, invoke, see, gone, signIn }) {
  await invoke([call("asks")]);
  await signIn();
  const amount = page.getByLabel("Amount");
  await amount.fill("1,500");
  await button("Send answer").click();
  await see("Amount must be a whole number");
  await amount.fill("0");
  await gone("must be a whole number");
  await button("Send answer").click();
  await see("Amount needs at least 1");
  await amount.fill(" 9007199254740993 ");
  await button("Send answer").click();
  await see("Speed needs a choice");
  await page.getByLabel("Speed").selectOption("Within the hour");
  await page.getByLabel("By e-mail").check();
  await page.getByLabel("sure").selectOption("Yes");
  await button("Send answer").click();
  await see("Nothing needs you");

  // Its references stand for four million choices.
  const vast = `{ type: "object", $defs: { e: { enum: [...Array(4000).keys()] } }, properties: { a: { anyOf: Array(1000).fill({ $ref: "#/$defs/e" }) } } }`;
  await api("POST /scripts", { code: `await ctx.ask("Pick one", ${vast})` });
  await see("Its schema");
  assert.equal(await page.locator("article option").count(), 0);
}

const FORMS = `import { node } from "packhost-sdk";
export const pack = { name: "community.acme.forms" };
const address = { type: "object", properties: { city: { type: "string" }, next: { $ref: "#/$defs/address" } }, required: ["city"] };
const options = { type: "object", properties: { dryRun: { type: "boolean", default: true } } };
const properties = { to: { $ref: "#/$defs/address" }, size: { anyOf: [{ $ref: "#/$defs/size" }, { type: "null" }] }, extra: {}, options };
const base = { properties: { account: { type: "integer", default: 7 } }, required: ["account"] };
const input = { type: "object", allOf: [{ $ref: "#/$defs/base" }], properties, required: ["to"], $defs: { address, base, size: { enum: ["small", 2] } } };
export const ship = node({ input }, (ctx, given) => given);
export const greet = node({ input: { type: "string" } }, (ctx, name) => "Hello, " + name);`;

export async function nodeForm({ page, api, button, see, signIn, visit }) {
  await api("PUT /packs", FORMS);
  await signIn("a", "#/packs");
  await page.getByText("ship", { exact: true }).click();
  await page.getByLabel("city").first().fill("Zürich");
  await page.getByLabel("size").selectOption("2");
  assert.equal(await page.getByLabel("dryRun").inputValue(), "");
  await page.getByLabel("extra").fill("{unquoted: 1}");
  await button("Run").click();
  await see("Extra must be JSON");
  await page.getByLabel("extra").fill("");
  await button("Run").dblclick();
  await see("completed");
  const [{ runId }] = (await api("GET /runs")).runs;
  assert.deepEqual((await api(`GET /runs/${runId.replace("/", "~2F")}/details`)).input, { account: 7, to: { city: "Zürich" }, size: 2 });

  // The first answer is lost, so the person presses the button again.
  await visit("Packs");
  await page.getByText("greet", { exact: true }).click();
  await page.getByLabel("Input").fill('Ada "the first"');
  await page.route("**/runs", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await button("Run").click();
  await see("It may have done this all the same");
  await page.reload();
  await page.getByText("greet", { exact: true }).click();
  await page.getByLabel("Input").fill('Ada "the first"');
  await button("Run").click();
  await see(String.raw`Hello, Ada \"the first\"`);
  assert.equal((await api("GET /runs")).runs.length, 2);
}

const NEEDS_SETTINGS = `import { node } from "packhost-sdk";
export const pack = { name: "community.acme.picky", settings: { type: "object", required: ["team"] } };
export const main = node({ input: { type: "object", properties: {} } }, () => 1);`;

export async function uploads({ page, button, see, signIn }) {
  const choose = (name, buffer) => page.getByLabel("File").setInputFiles({ name, mimeType: "application/octet-stream", buffer });
  await signIn("a", "#/packs");
  await choose("big.wasm", Buffer.alloc(3 << 20));
  await button("Upload").click();
  await see("Big.wasm has 3 MiB, and the host takes up to 2 MiB");

  const network = await page.context().newCDPSession(page);
  await network.send("Network.emulateNetworkConditions", { offline: false, latency: 0, downloadThroughput: -1, uploadThroughput: 100_000 });
  await choose("picky.js", Buffer.from(`${NEEDS_SETTINGS}\n// ${"x".repeat(400_000)}`));
  await button("Upload").click();
  await see(/Sent [\d.]+ KiB of 391 KiB/);
  await see("Uploaded community.acme.picky");
  await page.getByText("main", { exact: true }).click();
  await button("Run").click();
  await see('[tenants.a.settings."community.acme.picky"]');
}
