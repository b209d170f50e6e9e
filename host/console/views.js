// Every view, once.
//
// `open` is given `{ tenant, id, query }`, and gives an object with:
// - `title` and `element`, and any `tools` to stand beside the title;
// - `refresh`, which reads its data, and passes on the options for `get` that it is given;
// - if it differs from the usual, `intervalMs` between refreshes, and the `slowestMs` that one may take;
// - `onStale`, if it must take something back when its data is old.

import { attention } from "./attention.js";
import { catalog } from "./catalog.js";
import { ledger } from "./ledger.js";
import { logins } from "./logins.js";
import { packs } from "./packs.js";
import { run } from "./run.js";
import { runs } from "./runs.js";
import { schedules } from "./schedules.js";
import { script } from "./script.js";
import { servers } from "./servers.js";
import { can, session } from "./session.js";
import { tenant } from "./tenant.js";
import { tenants } from "./tenants.js";
import { write } from "./write.js";

export const DECIDING_SCOPES = ["runs", "approve", "reconcile-result", "reconcile-error"];

/**
 * One with a `label` is in the navigation, and the others are `under` one of those. One with no `scopes` is for operators.
 * `tenancy` says whose data it shows: the `chosen` tenant's, that of `any` or all, that of the tenant `in its id`, or the `host`'s.
 */
const VIEWS = [
  { name: "attention", label: "Attention", open: attention, tenancy: "any", scopes: DECIDING_SCOPES },
  { name: "runs", label: "Runs", open: runs, tenancy: "chosen", scopes: ["runs", "scripts"] },
  { name: "run", under: "runs", open: run, tenancy: "in its id", scopes: ["runs", "scripts"] },
  { name: "ledger", label: "Ledger", open: ledger, tenancy: "chosen", scopes: DECIDING_SCOPES },
  { name: "write", under: "ledger", open: write, tenancy: "in its id", scopes: ["runs", "reconcile-result", "reconcile-error"] },
  { name: "script", label: "Script", open: script, tenancy: "chosen", scopes: ["scripts"] },
  { name: "packs", label: "Packs", open: packs, tenancy: "chosen", scopes: ["tools", "packs"] },
  { name: "schedules", label: "Schedules", open: schedules, tenancy: "chosen", scopes: ["schedules"] },
  { name: "catalog", label: "Catalog", open: catalog, tenancy: "chosen", scopes: ["tools"] },
  { name: "servers", label: "Servers", open: servers, tenancy: "chosen", scopes: ["tools"] },
  { name: "logins", label: "Logins", open: logins, tenancy: "chosen", scopes: ["logins"] },
  { name: "tenants", label: "Tenants", open: tenants, tenancy: "host" },
  { name: "tenant", under: "tenants", open: tenant, tenancy: "host" },
];

const isAllowed = ({ scopes }) => (scopes ? can(...scopes) : session.me.operator);

export const navigationViews = () => VIEWS.filter((view) => view.label && isAllowed(view));

/** The view with this name, or the key's first if there is no name. Throws if there is none that the key may see. */
export function findView(name) {
  const view = name ? VIEWS.find((one) => one.name === name) : navigationViews()[0];
  if (!view) throw new Error(name ? "The console has no such page." : "The console has no page for this key's scopes.");
  if (!isAllowed(view)) throw new Error(`This page needs ${view.scopes ? `a key with the scope ${view.scopes.join(" or ")}` : "an operator's key"}.`);
  return view;
}
