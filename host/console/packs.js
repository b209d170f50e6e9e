// Packs: uploading one, and running a node.

import { can, get, request } from "./api.js";
import { badge, empty, h, sync, time } from "./dom.js";
import { field, form, schemaFields } from "./forms.js";

function nodeForm(raw) {
  const { title: typeId, description } = raw.parse();
  const { fields, read } = schemaFields(raw.member("inputSchema"), "Input");
  async function start() {
    const started = await request("POST", "runs", { body: { workflowId: typeId, inputs: read() } });
    location.hash = `#/run/${encodeURIComponent(started.parse().runId)}`;
  }
  const body = can("runs") ? form(start, fields, h("p", h("button.primary", "Run"))) : h("p.muted", "Running it needs the scope runs.");
  return h("details", h("summary", h("code", typeId.split(".").at(-1)), h("span.muted", description && ` ${description}`)), body);
}

export function packs() {
  let isStale = true;
  const changing = (act) => async () => (await act(), (isStale = true));
  const [list, file] = [h("div.stack"), h("input", { type: "file", accept: ".wasm,.js,.mjs,.ts,.mts", required: true })];
  const upload = changing(async () => (await request("PUT", "packs", { body: file.files[0] }), file.form.reset()));
  const uploader = can("packs") && h("section.card", form(upload, field("Upload a pack", file, "The .wasm that packhost build writes, or a module in one .js or .ts file. It replaces any with its name."), h("p", h("button", "Upload"))));

  function packCard(name, nodes, own) {
    const remove = changing(async () => confirm(`Delete ${name}?`) && request("DELETE", `packs/${encodeURIComponent(name)}`));
    const about = own && [badge(own.version), h("span.muted", "uploaded ", time(own.uploadedAt)), h("div.end", form(remove, h("button", "Delete")))];
    return h("article.card.stack", h("div.row", h("h2", name), about), nodes.map(nodeForm));
  }

  async function refresh() {
    if (!isStale) return;
    const nodes = can("tools") ? (await get("tools?source=node-pack")).elements() : [];
    const uploads = can("packs") ? (await get("packs")).parse().packs : [];
    const byPack = Map.groupBy(nodes, (raw) => raw.parse().title.replace(/\.[^.]*$/, ""));
    const cards = [...new Set([...byPack.keys(), ...uploads.map(({ name }) => name)])].map((name) => {
      const own = uploads.find((stored) => stored.name === name);
      return [`${name} ${own?.digest}`, () => packCard(name, byPack.get(name) ?? [], own)];
    });
    sync(list, cards.length ? cards : [["none", () => empty("No packs yet. Upload one, or list it under packs in packhost.toml.")]]);
    isStale = false;
  }
  return { title: "Packs", element: [list, uploader], refresh };
}
