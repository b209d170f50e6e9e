// The console never says that all is well when it is not.

import assert from "node:assert/strict";

import { call } from "./tools.mjs";

export async function silentHost({ page, gone, see, signIn, pid }) {
  await signIn();
  await see("Nothing needs you");
  await see("Updated just now");
  process.kill(pid, "SIGSTOP");
  try {
    await see("cannot tell whether anything needs you");
    await gone("Nothing needs you");
    await see(/Updated [\d.]+ s ago/);
    await see("This page may be out of date");
    await page.waitForFunction(() => document.title.startsWith("(?)"));
  } finally {
    process.kill(pid, "SIGCONT");
  }
  await see("Nothing needs you");
  await gone("out of date");

  process.kill(pid, "SIGKILL");
  await see("The host does not answer");
  await gone("Nothing needs you");
}

export async function tenantsComeAndGo({ page, api, card, gone, invoke, see, signIn, visit }) {
  await signIn();
  await see("Nothing needs you");
  for (let number = 10; number < 35; number++) await api(`PUT /tenants/late${number}`, { servers: { s: {} } });
  await invoke([call("transfer", { amount: 900 })], { tenant: "late34" });
  await card("late34").waitFor();
  await gone("Nothing needs you");

  await visit("Runs");
  await page.getByLabel("Tenant").selectOption("late34");
  await see("waiting-approval", page.getByRole("table"));
  await api("DELETE /tenants/late34?force=true");
  await see("There is no tenant");
  assert.equal(await page.getByRole("table").count(), 0);
  await visit("Attention");
  await see("Nothing needs you");
  await visit("Packs");
  await see("private.test.probe");
}

export async function servers({ page, button, rows, see, signIn, visit }) {
  const row = (id) => rows.filter({ has: page.getByText(id, { exact: true }) });
  const seenLoading = Promise.withResolvers();
  await page.route("**/servers", (route) => seenLoading.promise.then(() => route.continue()), { times: 1 });
  await signIn("root", "#/servers?tenant=a");
  await see("Loading…", page.getByRole("main"));
  seenLoading.resolve();
  await see("reachable", row("s"));
  await see("unreachable", row("dead"));
  await see("incompatible", row("drifted"));
  await see("packhost pin drifted", row("drifted"));
  await see("the password is wrong", row("crashing"));
  await see("may still be starting", row("starting"));
  assert.equal(await row("starting").locator(".bad").count(), 0);

  await button("Sign out").click();
  await signIn("a", "#/servers");
  await see("the host's operator can see why", row("crashing"));
  assert.doesNotMatch(await page.locator("main").innerText(), /127\.0\.0\.1|password/);
  await visit("Catalog");
  await see(/lacks the tools of .*crashing, dead/);
}

export async function catalogAndPacks({ page, api, button, count, gone, see, signIn, visit }) {
  await signIn("a", "#/catalog");
  const tools = page.locator("details.tool");
  await see("may need approval");
  for (const words of ["accounts MONEY", "beneficiary"]) {
    await page.getByLabel("Search tools").fill(words);
    await count(tools, 1);
    await see("mcp:s.transfer");
  }
  await page.reload();
  await count(tools, 1);
  await tools.click();
  const { width } = await tools.locator("pre").boundingBox();
  assert.ok(width > 0.75 * page.viewportSize().width, `a schema is only ${width} pixels wide`);

  await visit("Packs");
  await see("private.test.probe");
  await api("PUT /packs?name=elsewhere", "return 1");
  await page.getByRole("heading", { name: "elsewhere" }).waitFor();
  await button("Delete").click();
  await see("Deleted elsewhere");
  await count(page.getByRole("heading", { name: "elsewhere" }), 0);
  await gone("Deleted elsewhere");
}
