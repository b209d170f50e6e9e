// What the scenarios have in common. Each key's name is its secret.

import assert from "node:assert/strict";

export const PROBE = "private.test.probe.steps";

/** The probe pack's step that calls a tool of the server `s`. */
export const call = (tool, args = {}) => ({ call: { server: "s", tool, args } });

export function tools(page, url) {
  const button = (name, within = page) => within.getByRole("button", { name, exact: true });
  const shown = (text, within = page) => within.getByText(text).filter({ visible: true });

  async function assertFits() {
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${page.url()} is too wide`);
  }

  async function see(text, within) {
    await shown(text, within).first().waitFor();
    await assertFits();
  }

  /** As the operator. A body that is a string is sent as it is. */
  async function api(request, body, { tenant = "a", user, key = "root" } = {}) {
    const [method, path] = request.split(" ");
    const headers = { authorization: `Bearer ${key}`, "content-type": "application/json", "packhost-tenant": tenant, ...(user && { "packhost-user": user }) };
    const data = body && Buffer.from(typeof body === "string" ? body : JSON.stringify(body));
    const response = await page.request.fetch(url + path, { method, headers, data });
    assert.ok(response.ok(), await response.text());
    return JSON.parse((await response.text()) || "null");
  }

  async function signIn(key = "root", place = "") {
    await page.goto(`${url}/console${place}`);
    await page.getByLabel("API key").fill(key);
    await page.keyboard.press("Enter");
    await button("Sign out").waitFor();
  }

  async function visit(name) {
    const entry = page.getByRole("navigation", { name: "Views" }).getByRole("link", { name });
    await entry.click();
    await entry.and(page.locator("[aria-current]")).waitFor();
  }

  /** Waits until there are just so many. */
  async function count(locator, expected) {
    if (expected > 0) await locator.nth(expected - 1).waitFor();
    await locator.nth(expected).waitFor({ state: "detached" });
  }

  return {
    page,
    url,
    api,
    assertFits,
    button,
    count,
    see,
    signIn,
    visit,
    card: (text) => page.getByRole("article").filter({ hasText: text }),
    gone: (text) => count(shown(text), 0),
    invoke: (steps, options) => api(`POST /invoke/${PROBE}`, steps, options),
    rows: page.locator("tbody tr").filter({ visible: true }),
    /** Waits until the console has read this path afresh, and drawn it. */
    async refreshed(path) {
      for (let round = 0; round < 2; round++) await page.waitForResponse((response) => response.url().includes(path));
    },
  };
}
