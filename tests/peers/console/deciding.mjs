// A decision lands only on what the person saw.

import assert from "node:assert/strict";

import { call } from "./tools.mjs";

const transfer = (amount) => call("transfer", { amount });

const pendingAmounts = async (api) => (await api("GET /interrupts")).interrupts.map((it) => it.arguments.amount);

/** Puts the pointer on a button that is ready, and gives its place on the screen. */
async function aimAt(page, target) {
  await target.click({ trial: true });
  const { x, y, width, height } = await target.boundingBox();
  await page.mouse.move(x + width / 2, y + height / 2);
  return [x + width / 2, y + height / 2];
}

export async function clicksInOnePlace({ page, api, button, card, invoke, refreshed, see, signIn }) {
  for (const amount of [601, 602, 603, 604]) await invoke([transfer(amount)]);
  await signIn();
  await card("604").waitFor();
  const spot = await aimAt(page, button("Approve", card("601")));
  await page.mouse.dblclick(...spot, { delay: 120 });
  await see("You approved this");
  await refreshed("/attention");
  await page.mouse.click(...spot);
  await refreshed("/attention");
  assert.deepEqual(await pendingAmounts(api), [602, 603, 604]);

  // Someone else decides the card under the pointer.
  const next = await aimAt(page, button("Approve", card("602")));
  const [{ runId }] = (await api("GET /interrupts")).interrupts;
  await api(`POST /runs/${runId.replace("/", "~2F")}/cancel`, {});
  await invoke([transfer(605)]);
  await see("has left the list");
  await card("605").waitFor();
  await refreshed("/attention");
  await page.mouse.click(...next);
  await refreshed("/attention");
  assert.deepEqual(await pendingAmounts(api), [603, 604, 605]);

  // A card that has only just moved takes no click.
  await button("Approve", card("603")).click({ trial: true });
  await page.evaluate(() => {
    document.querySelector(".heading button").click();
    document.querySelector("article button.primary").click();
  });
  await refreshed("/attention");
  assert.deepEqual(await pendingAmounts(api), [603, 604, 605]);
}

export async function wholeCards({ page, button, card, invoke, see, signIn }) {
  await invoke([transfer(700)], { tenant: "a", user: "ada" });
  await invoke([call("transfer", { amount: 700, note: "x".repeat(120_000), to: "the last word" })], { tenant: "b" });
  await signIn();
  await see("Large transfers need a second pair of eyes");
  await see("rule 1 of the server");
  const factsOf = async (article) => (await article.locator("dl").innerText()).replace(/\s+/g, " ");
  assert.match(await factsOf(page.getByRole("article").first()), /^Tenant a User ada Run /);
  const long = card("Show all");
  assert.match(await factsOf(long), /^Tenant b Run /);

  await button("Approve", long).click();
  await see("A part of this is hidden");
  await long.getByRole("button", { name: "Show all" }).click();
  await button("Approve", card("the last word")).click();
  await see("You approved this");
}

export async function everyKindOfCard({ page, url, button, invoke, see, signIn, visit, markup }) {
  async function assertInert() {
    assert.equal(await page.locator("main img, main script, main b").count(), 0);
    assert.equal(await page.evaluate(() => globalThis.pwned), undefined);
  }
  const marked = call(markup, { big: 0, text: `${markup}\u202e\u200d\u3164 👩‍💻` });
  const steps = [{ log: `log ${markup}` }, marked, call("lost"), { approve: [`words ${markup}`, null] }, { ask: ["How many?", null] }, { wait_for: ["paid", null] }];
  await invoke(JSON.stringify(steps).replace('"big":0', '"big":1180591620717411303425'));
  const policy = (await page.goto(`${url}/console`)).headers()["content-security-policy"];
  assert.match(policy, /default-src 'none'; script-src 'self';/);
  await page.getByLabel("API key").fill("wrong");
  await page.keyboard.press("Enter");
  await see("does not know this key");
  await signIn();

  await page.getByRole("heading", { name: `s ${markup}` }).waitFor();
  await see('"big": 1180591620717411303425');
  await see(`${String.raw`\u202e\u200d\u3164`} 👩‍💻`);
  await assertInert();
  await button("Approve").click({ trial: true });
  for (let presses = 0; !(await button("Approve").evaluate((it) => it === document.activeElement)); presses++) {
    assert.ok(presses < 10, "the keyboard does not reach the button");
    await page.keyboard.press("Tab");
  }
  await page.keyboard.press("Enter");

  await see("The run waits until someone settles");
  await page.getByLabel("What happened").selectOption("It succeeded");
  await page.getByLabel("The text of its result").fill("found it");
  await page.waitForResponse(/attention/);
  await button("Settle").click();

  await see(`words ${markup}`);
  await see("the pack's own words");
  await assertInert();
  assert.equal(await button("Approve").count(), 0);
  await button("Yes").click();
  await page.getByLabel("count").fill("3");
  await button("Send answer").click();
  await see("waits for a signal");
  await button("Decline").click();
  await see("Nothing needs you");

  await visit("Runs");
  await page.getByRole("link", { name: "private.test.probe.steps" }).click();
  await see(`log ${markup}`);
  await see("completed");
  for (const row of await page.locator("details.call > summary").all()) await row.click();
  for (const text of [`result ${markup}`, "found it", "accepted by operator:root"]) await see(text);
  await assertInert();
  for (const [view, text] of [["Catalog", `about ${markup}`], ["Ledger", `s ${markup}`]]) {
    await visit(view);
    await see(text);
    await assertInert();
  }
}
