// What surrounds every view: the navigation, how much needs attention, and how fresh the page is.

import { get } from "./api.js";
import { readAttention } from "./attention.js";
import { fill, h, syncOne } from "./dom.js";
import { duration, sentence } from "./format.js";
import { announce, notice } from "./notices.js";
import { Page } from "./page.js";
import { linkTo } from "./place.js";
import { Poller } from "./poller.js";
import { can, session } from "./session.js";
import { DECIDING_SCOPES, navigationViews } from "./views.js";
import { badge, brand } from "./widgets.js";

/** How often the key's tenants are read again. There may be thousands. */
const ME_INTERVAL_MS = 10_000;
/** The navigation has room for two digits. */
const MOST_COUNTED = 50;

export class Frame {
  #onSignOut;
  #navigation = h("nav", { "aria-label": "Views" });
  #count = h("span.count");
  #freshness = h("span.freshness");
  #alarm = h("p.alarm", { role: "alert" });
  #listening = new AbortController();
  #clock = setInterval(() => this.#draw(), 500);
  /** Asks often, whatever the view is, and so also tells whether the host answers. */
  #pulse = new Poller((signal) => this.#readPulse(signal), () => this.#draw());
  /** How many things need attention, as text. */
  #needed = "";
  #meReadAt = Date.now();
  #page;

  /** Takes over the document. `onSignOut` may be given a reason. */
  constructor(onSignOut) {
    this.#onSignOut = onSignOut;
    const { name, operator, tenants, user } = session.me;
    const who = h("span.muted.who", operator ? name : [name, tenants[0], user].filter(Boolean).join(" · "));
    const account = h("div.row.end", this.#freshness, who, h("button", { onclick: () => this.#close() }, "Sign out"));
    fill(document.body, h("header", h("div.row", brand(), account), this.#navigation), h("div.floating", notice, this.#alarm));
    const { signal } = this.#listening;
    addEventListener("hashchange", () => this.#openPage(), { signal });
    addEventListener("changed", () => this.#poll(), { signal });
    document.addEventListener("visibilitychange", () => document.hidden || this.#poll(), { signal });
    this.#openPage();
  }

  #openPage() {
    this.#page?.poller.stop();
    this.#page?.element.remove();
    this.#page = new Page(() => this.#draw());
    const entry = ({ name, label }) => {
      const attributes = { href: linkTo({ view: name }), "aria-current": name === this.#page.section && "page" };
      return h("a", attributes, label, name === "attention" && this.#count);
    };
    fill(this.#navigation, navigationViews().map(entry));
    announce();
    document.body.append(this.#page.element);
    scrollTo(0, 0);
    this.#page.focus();
    this.#meReadAt = 0;
    this.#poll();
  }

  #poll() {
    this.#pulse.poll();
    this.#page.poller.poll();
    this.#draw();
  }

  async #readPulse(signal) {
    const mayDecide = can(...DECIDING_SCOPES);
    if (!mayDecide || Date.now() - this.#meReadAt > ME_INTERVAL_MS) {
      session.me = (await get("me", { signal })).parse();
      this.#meReadAt = Date.now();
    }
    if (!mayDecide) return;
    const { cards, hasMore } = await readAttention({ signal });
    const count = Math.min(cards.length, MOST_COUNTED);
    this.#needed = hasMore || cards.length > count ? `${count}+` : String(count || "");
  }

  #draw() {
    const pollers = [this.#pulse, this.#page.poller];
    if (pollers.some(({ error }) => error?.status === 401)) return this.#close("The key is no longer accepted.");
    const isStale = pollers.some((poller) => poller.isStale);
    this.#page.draw(isStale);
    const needed = this.#pulse.isStale ? "?" : this.#needed;
    syncOne(this.#count, needed, () => needed && badge(needed, "warn"));
    document.title = `${needed && `(${needed}) `}${this.#page.title} · packhost`;
    this.#drawFreshness(isStale, pollers.find(({ error }) => error)?.error);
  }

  #drawFreshness(isStale, error) {
    // A view whose data can no longer change reads nothing, so it is as fresh as the pulse.
    const freshAt = Math.min(this.#pulse.freshAt, this.#page.poller.freshAt);
    const seconds = Math.floor((Date.now() - freshAt) / 1000);
    const age = seconds < 3 ? "just now" : `${duration(seconds * 1000)} ago`;
    const beforeFirst = error ? "Not loaded" : "Loading…";
    fill(this.#freshness, freshAt ? `Updated ${age}` : beforeFirst);
    this.#freshness.classList.toggle("bad", isStale);
    const cause = error ? sentence(error.message).replace(/\.?$/, ".") : "The host is slow to answer.";
    const alarm = isStale && this.#page.showsData ? `${cause} This page may be out of date.` : "";
    // An alert is read aloud each time that it is written.
    if (this.#alarm.textContent !== alarm) fill(this.#alarm, alarm);
  }

  #close(reason) {
    this.#listening.abort();
    clearInterval(this.#clock);
    this.#pulse.stop();
    this.#page.poller.stop();
    this.#onSignOut(reason);
  }
}
