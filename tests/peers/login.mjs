// Logs in to the server of protected.mjs in headless Chromium.
// node login.mjs link URL PERSON, or node login.mjs console URL KEY

import { chromium } from "playwright-core";

const [mode, url, personOrKey] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-quic"] });
const context = await browser.newContext();
context.setDefaultTimeout(90_000);
// The provider's pages ask for a font from the web.
await context.route(({ hostname }) => !["127.0.0.1", "localhost"].includes(hostname), (route) => route.abort());
const page = await context.newPage();

async function consent(tab, person) {
  await tab.locator("[name=login]").fill(person);
  await tab.locator("[name=password]").fill("any");
  await tab.getByRole("button", { name: "Sign-in" }).click();
  await tab.getByRole("button", { name: "Continue" }).click();
}

async function logInFromConsole(person) {
  await context.clearCookies();
  await page.getByRole("button", { name: "Connect", exact: true }).click();
  const opened = context.waitForEvent("page");
  await page.getByRole("link", { name: "Continue at" }).click();
  const tab = await opened;
  await consent(tab, person);
  await tab.getByText("Close this tab").waitFor();
  await page.getByText("Connected to s").waitFor();
  await tab.close();
}

async function useConsole() {
  await page.getByLabel("API key").fill(personOrKey);
  await page.keyboard.press("Enter");
  await page.getByText("waits for a login").waitFor();
  await logInFromConsole("zoe");
  await page.getByText("Nothing needs you").waitFor();

  await page.getByRole("navigation").getByRole("link", { name: "Logins" }).click();
  await page.getByLabel("User").fill("bob");
  await logInFromConsole("bob");
  page.on("dialog", (dialog) => dialog.accept());
  await page.getByRole("row").filter({ hasText: "bob" }).getByRole("button", { name: "Disconnect" }).click();
  await page.getByText("Disconnected from s").waitFor();
}

try {
  await page.goto(url);
  await (mode === "link" ? consent(page, personOrKey) : useConsole());
} catch (error) {
  for (const tab of context.pages()) console.error(await tab.locator("body").innerText());
  throw error;
} finally {
  await browser.close();
}
