// Drives the console in headless Chromium: node run.mjs SCENARIO desktop|phone URL GIVEN_JSON

import assert from "node:assert/strict";

import { chromium } from "playwright-core";

import * as deciding from "./deciding.mjs";
import * as features from "./features.mjs";
import * as finishing from "./finishing.mjs";
import * as health from "./health.mjs";
import { tools } from "./tools.mjs";

const SCREENS = { desktop: { viewport: { width: 1280, height: 900 } }, phone: { viewport: { width: 360, height: 740 }, hasTouch: true } };

const [name, screen, url, given] = process.argv.slice(2);
const scenario = { ...deciding, ...health, ...finishing, ...features }[name];
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-quic"] });
// The proxy's certificate is from an authority that lasts for one test.
const context = await browser.newContext({ ...SCREENS[screen], ignoreHTTPSErrors: true, timezoneId: "Asia/Kolkata" });
context.setDefaultTimeout(90_000);
const page = await context.newPage();
const complaints = [];
page.on("pageerror", (error) => complaints.push(error.message));
page.on("console", (line) => /Content Security|Trusted/.test(line.text()) && complaints.push(line.text()));
page.on("request", (request) => request.url().startsWith(url) || complaints.push(request.url()));
page.on("dialog", (dialog) => dialog.accept());

try {
  const kit = tools(page, url);
  await scenario({ ...kit, ...JSON.parse(given) });
  await kit.assertFits();
  assert.deepEqual(complaints, []);
} catch (error) {
  console.error(complaints, page.url(), (await page.locator("body").innerText()).slice(0, 2000));
  throw error;
} finally {
  await browser.close();
}
