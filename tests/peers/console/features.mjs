// Scripts, retries, schedules and tenants, and the console behind a proxy.

import assert from "node:assert/strict";

import { PROBE } from "./tools.mjs";

export async function scriptAndRetry({ page, button, rows, see, signIn, markup }) {
  const editor = page.getByLabel("Script");
  const start = `console.log(${JSON.stringify(markup)});\nawait tools.s.write({ to: input.to });\n`;
  await signIn("a", "#/script");
  await editor.fill("const one = 1;\nlet = = 3;");
  await button("Run").click();
  await see("script_invalid");
  await page.locator(".gutter mark", { hasText: "2" }).waitFor();

  await editor.fill(`${start}throw new Error("halfway");`);
  await page.getByLabel("Input").fill('{"to": "Ada"}');
  await button("Run").dblclick();
  await see("Error: halfway");
  await page.locator(".gutter mark", { hasText: "3" }).waitFor();
  await page.reload();
  await see("s write", page.locator("details.call"));
  await see(markup, page.locator("pre div"));
  assert.match(await editor.inputValue(), /halfway/);

  await editor.fill(`${start}return "all done";`);
  await button("Retry…").click();
  for (const text of ["s write", '{"to":"Ada"}', "reused"]) await see(text, rows);
  await page.getByLabel("Input").fill('{"to": "Bob"}');
  await button("Retry with the code above").click();
  await see("A retry keeps the run's own input");
  await page.getByLabel("Input").fill('{ "to": "Ada" }');
  await button("Retry with the code above").click();
  await see('"all done"', page.locator("pre"));
  await page.getByRole("link", { name: "an earlier run" }).click();
  await page.getByLabel("Source").waitFor();
  await button("Retry…").click();
  await see("already retried");
}

export async function changedPlan({ page, api, button, rows, see, signIn }) {
  const { runId } = await api("POST /scripts", { code: "await tools.s.lost({})" });
  await signIn("root", `#/run/${encodeURIComponent(runId)}`);
  await button("Retry…").click();
  await see("stays unknown", rows);
  await page.getByLabel("What happened").selectOption("It took no effect");
  await page.getByLabel("What the pack is told").fill("it never came");
  await button("Settle").click();
  await button("Settle").waitFor({ state: "detached" });
  await button("Retry").click();
  await see("This has changed since it was shown");
  await see("will be sent", rows);
}

export async function schedulesAndSleepers({ page, button, card, count, invoke, rows, see, signIn }) {
  await invoke([{ sleep: 3_600_000 }]);
  await signIn("a", "#/schedules");
  await page.getByLabel("Name").fill("often");
  await page.getByLabel("Node").fill(PROBE);
  await page.getByLabel("When").fill("2s");
  await page.getByLabel("Input").fill("[]");
  await button("Save").click();
  await see("started", card("often"));
  await button("Delete").click();
  await see("No schedules");

  await page.getByRole("link", { name: "Runs that are asleep" }).click();
  await count(rows, 1);
  await see("until", rows);
  await rows.getByRole("link").click();
  await button("Pause").click();
  await button("Resume").click();
  await see("asleep");
  await button("Cancel run").click();
  await button("Retry…").click();
  await see("made no write");
}

export async function tenantsAndKeys({ page, url, button, count, invoke, rows, see, signIn }) {
  await signIn("root", "#/tenants");
  await page.getByLabel("Name", { exact: true }).fill("b");
  await button("Create").click();
  await see("There is a tenant b already");
  await page.getByLabel("Name", { exact: true }).fill("acme");
  await button("Create").click();
  await page.getByLabel("As JSON").fill('{"servers": {"s": {}}}');
  await button("Save").click();
  await see("Saved the table of acme");

  await page.getByLabel("Key name").fill("ci");
  await page.getByLabel("runs", { exact: true }).check();
  await button("Issue key").click();
  const key = await page.locator("pre.secret").innerText();
  await invoke([], { tenant: "acme", key });
  await see(/^\d{4}-\d\d-\d\d$/, rows);
  await button("Revoke").click();
  await see("No keys");
  assert.equal((await page.request.get(`${url}/me`, { headers: { authorization: `Bearer ${key}` } })).status(), 401);

  await page.getByLabel("Its name, to be sure").fill("acme");
  await button("Delete tenant").click();
  await page.getByRole("heading", { name: "Tenants" }).waitFor();
  await see("the config", rows);
  await count(rows.filter({ hasText: "acme" }), 0);
}

export async function behindProxy({ page, button, rows, see, signIn, visit }) {
  await signIn("root", "#/script?tenant=a");
  await page.getByLabel("Script").fill('return "It is " + await tools.s.confirm({});');
  await button("Run").click();
  await see("waiting-input");
  await visit("Attention");
  await see("Which colour?");
  assert.equal(await page.getByLabel("colour").inputValue(), "blue");
  await page.getByLabel("colour").fill("green");
  await button("Send answer").click();
  await see("Nothing needs you");
  await visit("Ledger");
  await page.getByRole("link", { name: "Decisions" }).click();
  await see("green", rows);
  await rows.getByRole("link").click();
  await page.reload();
  await see('"It is green"');
}
