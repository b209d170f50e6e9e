// Packs: uploading one, and running a node.

import { get, request, startRun, upload, withQuery } from "./api.js";
import { fill, h, sync } from "./dom.js";
import { size } from "./format.js";
import { buttons, confirmed, field, form } from "./forms.js";
import { go } from "./place.js";
import { schemaForm } from "./schema-form.js";
import { can, session } from "./session.js";
import { badge, empty, folded, lacking, section, time } from "./widgets.js";

function runForm(tenant, raw) {
  if (!can("runs")) return lacking("Running it", "runs");
  const { fields, read } = schemaForm(raw.member("inputSchema"), "Input");
  async function run() {
    const id = await startRun("runs", { tenant, body: { workflowId: raw.parse().title, inputs: read() } });
    go({ view: "run", id });
  }
  return form(run, fields, buttons(h("button.primary", "Run")));
}

function nodeRow(tenant, raw) {
  const { title: typeId, description } = raw.parse();
  const summary = [h("code", typeId.split(".").at(-1)), description && h("span.muted", ` ${description}`)];
  return folded("details", summary, () => runForm(tenant, raw));
}

/** `own` is set if the tenant uploaded it. */
function packCard(tenant, { name, nodes, own }) {
  async function remove() {
    await request("DELETE", `packs/${encodeURIComponent(name)}`, { tenant });
    return `Deleted ${name}.`;
  }
  const removal = h("div.end", confirmed("Delete", `Delete ${name} from the tenant ${tenant}?`, remove));
  const about = own && [badge(own.version), h("span.muted", "uploaded ", time(own.uploadedAt)), removal];
  return h("article.card.stack", h("div.row", h("h2", name), about), nodes.map((raw) => nodeRow(tenant, raw)));
}

function uploadForm(tenant) {
  const picker = h("input", { type: "file", accept: ".wasm,.js,.mjs,.ts,.mts", required: true });
  const name = h("input", { placeholder: "community.acme.triage" });
  const status = h("span.row.muted");
  async function send() {
    const [file] = picker.files;
    const limit = session.me.maxUploadSize;
    if (file.size > limit) throw new Error(`${file.name} has ${size(file.size)}, and the host takes up to ${size(limit)}. An operator can raise max_upload_size.`);
    function onProgress(sent) {
      const isSent = sent >= file.size;
      const bar = h("progress", { max: file.size, value: isSent ? undefined : sent });
      fill(status, bar, isSent ? "The host is compiling it…" : `Sent ${size(sent)} of ${size(file.size)}`);
    }
    onProgress(0);
    const path = withQuery("packs", { name: name.value.trim() });
    const stored = (await upload(path, file, { tenant, onProgress }).finally(() => fill(status))).parse();
    picker.form.reset();
    return `Uploaded ${stored.name} ${stored.version}.`;
  }
  const hint = "The .wasm that packhost build writes, or a script in one file. It replaces any pack with its name.";
  const nameField = field("Its name", name, "(only for a snippet, which does not name itself)");
  return form(send, field("File", picker, hint), nameField, buttons(h("button", "Upload"), status));
}

export function packs({ tenant }) {
  const list = h("div.stack");
  const nothing = empty("No packs yet. Upload one, or have an operator list it under packs in packhost.toml.");

  async function refresh(options) {
    const nodes = can("tools") ? (await get("tools?source=node-pack", options)).elements() : [];
    const uploads = can("packs") ? (await get("packs", options)).parse().packs : [];
    const nodesByPack = Map.groupBy(nodes, (raw) => raw.parse().title.replace(/\.[^.]*$/, ""));
    const uploadsByName = new Map(uploads.map((own) => [own.name, own]));
    const cards = [...new Set([...nodesByPack.keys(), ...uploadsByName.keys()])].map((name) => {
      const pack = { name, nodes: nodesByPack.get(name) ?? [], own: uploadsByName.get(name) };
      // Not the tier, which follows the servers' health, and would clear a half-filled form.
      const shapes = pack.nodes.map((raw) => ["title", "description", "inputSchema"].map((member) => raw.member(member)));
      return [JSON.stringify([name, pack.own, shapes]), () => packCard(tenant, pack)];
    });
    sync(list, cards);
    nothing.hidden = cards.length > 0;
  }
  const uploader = can("packs") && section("Upload a pack", uploadForm(tenant));
  return { title: "Packs", element: [list, nothing, uploader], refresh, intervalMs: 5000, slowestMs: 16_000 };
}
