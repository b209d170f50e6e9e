// Drives the console in headless Chromium: node console.mjs URL RUN_ID PACK_FILE MARKUP

import assert from "node:assert/strict";

import { chromium } from "playwright-core";

const [url, runId, packFile, markup, scriptRunId] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-quic"] });
const page = await browser.newPage();
const complaints = [];
page.on("pageerror", (error) => complaints.push(error.message));
page.on("console", (line) => /Content Security|Trusted/.test(line.text()) && complaints.push(line.text()));
page.on("request", (request) => request.url().startsWith(url) || complaints.push(request.url()));

const button = (name) => page.getByRole("button", { name, exact: true });
const see = (text) => page.getByText(text).first().waitFor();
const visit = (name) => page.getByRole("navigation").getByRole("link", { name }).click();

async function assertInert() {
  assert.equal(await page.locator("main img, main script, main b").count(), 0);
  assert.equal(await page.evaluate(() => globalThis.pwned), undefined);
}

try {
  const policy = (await page.goto(`${url}/console`)).headers()["content-security-policy"];
  assert.match(policy, /default-src 'none'; script-src 'self';/);
  await page.getByLabel("API key").waitFor();
  await page.keyboard.type("wrong\n");
  await see("does not know this key");
  await page.getByLabel("API key").fill("root");
  await page.keyboard.press("Enter");

  await see("needs approval");
  await page.getByRole("heading", { name: `s ${markup}` }).waitFor();
  await see('"big": 1180591620717411303425');
  await see(String.raw`\u202e`);
  await assertInert();
  for (let presses = 0; !(await button("Approve").evaluate((it) => it === document.activeElement)); presses++) {
    assert.ok(presses < 10, "the keyboard does not reach the button");
    await page.keyboard.press("Tab");
  }
  await page.keyboard.press("Enter");

  await see("How many?");
  await page.getByLabel("count").fill("9007199254740993");
  await page.getByLabel("sure").selectOption("Yes");
  await button("Send answer").click();

  await see("waits for this until");
  await page.getByLabel("The text of its result").fill("found it");
  await page.waitForResponse(/interrupts/);
  await button("Reconcile").click();

  await see("the pack's own words");
  await see(`words ${markup}`);
  await assertInert();
  assert.equal(await button("Approve").count(), 0);
  await button("Yes").click();
  await see("waits for a signal");
  await button("Decline").click();
  await see("Nothing needs you");

  await visit("Runs");
  await page.getByLabel("Status").selectOption("completed");
  await page.locator(`a[href$="${encodeURIComponent(runId)}"]`).click();
  await page.locator("details.call").first().waitFor();
  for (const row of await page.locator("details.call > summary").all()) await row.click();
  await see(`result ${markup}`);
  await see(`log ${markup}`);
  await see("accepted by operator:root");
  await assertInert();

  await visit("Runs");
  await page.locator(`a[href$="${encodeURIComponent(scriptRunId)}"]`).click();
  await see(`// source ${markup}`);
  await assertInert();
  await page.getByRole("link", { name: "an earlier run" }).click();
  await see("it threw 1");

  await visit("Catalog");
  await see(`about ${markup}`);
  await assertInert();
  await visit("Servers");
  await see("reachable");

  await visit("Packs");
  await page.getByLabel("Upload a pack").setInputFiles(packFile);
  await button("Upload").click();
  await page.getByText("mcp-client").click({ timeout: 120_000 });
  await page.getByLabel("serverId").fill("s");
  await button("Run").click();
  await see('"state": "reachable"');

  await page.setViewportSize({ width: 360, height: 700 });
  for (const name of ["Attention", "Runs", "Servers", "Catalog", "Packs"]) {
    await visit(name);
    await page.locator("main .card:visible").first().waitFor();
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is too wide`);
  }
  assert.deepEqual(complaints, []);
} catch (error) {
  console.error(complaints, await page.locator("body").innerText());
  throw error;
} finally {
  await browser.close();
}
