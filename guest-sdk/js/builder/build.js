// What `packhost build` runs: node build.js PACK_FOLDER SDK_FOLDER WIT_FOLDER OUTPUT

import { spawnSync } from "node:child_process";
import { accessSync, constants, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { SourceMap } from "node:module";
import { tmpdir, userInfo } from "node:os";
import { dirname, isAbsolute, join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { stripVTControlCharacters } from "node:util";

import wizer from "@bytecodealliance/wizer";
import { rolldown } from "rolldown";
import { parseAst } from "rolldown/parseAst";

const [folder, sdk, witPath, output] = process.argv.slice(2);
const work = join(realpathSync(dirname(output)), "js");
const entry = join(work, "entry.js");
const quoted = JSON.stringify;

function entryModule() {
  const text = readFileSync(join(folder, "package.json"), "utf8").replace(/^\uFEFF/, "");
  const { main = "index.js", version, description } = JSON.parse(text);
  return `
    import * as mcp from "packhost:pack/mcp@0.1.0";
    import * as batch from "packhost:pack/batch@0.1.0";
    import * as context from "packhost:pack/context@0.1.0";
    import * as interrupts from "packhost:pack/interrupts@0.1.0";
    import * as state from "packhost:pack/state@0.1.0";
    import { exportNodes } from ${quoted(join(sdk, "src/component.js"))};
    import * as module from ${quoted(resolve(folder, main))};
    const about = ${quoted({ version, description })};
    export const nodes = exportNodes(module, about, { mcp, batch, context, interrupts, state }, () => authorsLines);`;
}

async function bundle(input) {
  const bundler = await rolldown({
    input,
    cwd: folder,
    platform: "browser",
    external: /^packhost:/,
    // One copy of the SDK, so that its errors are recognised.
    resolve: { alias: { "packhost-sdk$": join(sdk, "src/index.js") } },
    onLog(level, log, print) {
      if (log.code !== "UNRESOLVED_IMPORT") return print(level, log);
      const hint = "a pack has web APIs and its npm dependencies, but none of Node's modules";
      throw new Error(`${relative(folder, log.id)} imports \`${log.exporter}\`; ${hint}`);
    },
  });
  const options = { format: "esm", dir: work, sourcemap: "hidden", codeSplitting: false };
  return (await bundler.generate(options)).output[0];
}

/** For each line of the bundle that the pack's author wrote, its place and its text. */
function authorsLines({ code, map }) {
  const lookup = new SourceMap(JSON.parse(map.toString()));
  const sources = new Map(map.sources.map((path, i) => [path, map.sourcesContent[i]?.split("\n")]));
  const places = code.split("\n").flatMap((line, index) => {
    const found = lookup.findEntry(index, line.search(/\S|$/));
    if (found.generatedLine !== index) return [];
    const file = resolve(work, found.originalSource);
    const path = relative(folder, file);
    if (file === entry || /(^|\/)(node_modules|\.packhost)\//.test(path)) return [];
    const text = sources.get(found.originalSource)?.[found.originalLine]?.trim().slice(0, 200);
    return [[index + 1, `${path}:${found.originalLine + 1}: ${text}`]];
  });
  return Object.fromEntries(places);
}

/** An `import()` that the bundler could not resolve would trap the engine, so it is made to reject. */
function withoutDynamicImports(code) {
  const visit = (node) => {
    // A name of the same length, so that no position moves.
    if (node.type === "ImportExpression") code = `${code.slice(0, node.start)}mport$${code.slice(node.start + 6)}`;
    for (const child of Object.values(node)) if (child && typeof child === "object") visit(child);
  };
  visit(parseAst(code));
  const why = "a pack can import only what is bundled; give import() a fixed string";
  return `${code}\nasync function mport$() { throw new TypeError(${quoted(why)}); }`;
}

/** jco hides `HOME` from wizer, which then needs the account's own home. In a container there may be none. */
function wizerFor(spareHome) {
  try {
    accessSync(userInfo().homedir, constants.W_OK);
    return wizer;
  } catch {
    const [home, program] = [spareHome, wizer].map((path) => `'${path.replaceAll("'", "'\\''")}'`);
    writeFileSync(join(work, "wizer"), `#!/bin/sh\nHOME=${home} exec ${program} "$@"\n`, { mode: 0o755 });
    return join(work, "wizer");
  }
}

function componentize(code, places) {
  // The engine's loader takes no spaces in a path, and the pack's own may have some.
  const cwd = mkdtempSync(join(tmpdir(), "packhost-"));
  try {
    writeFileSync(join(cwd, "bundle.js"), `${code}\nconst authorsLines = ${quoted(places)};\n`);
    const jco = fileURLToPath(new URL("node_modules/.bin/jco", import.meta.url));
    const flags = ["--wit", witPath, "--out", output, "--wizer-bin", wizerFor(cwd), "--disable", "http", "fetch-event"];
    const { status, stderr } = spawnSync(process.execPath, [jco, "componentize", "bundle.js", ...flags], { cwd });
    const placed = (whole, line) => places[line] ?? whole;
    const ownFrames = /^\s+at .*(file:\/\/|node:).*\n?/gm;
    if (String(stderr).includes("unknown imported function")) {
      throw new Error("a module uses `crypto`, a timer or a call while it loads; move that into a node");
    }
    if (status !== 0) throw new Error(String(stderr).replace(ownFrames, "").replace(/[^\s@]*bundle\.js:(\d+):\d+/g, placed));
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

try {
  mkdirSync(work, { recursive: true });
  writeFileSync(entry, entryModule());
  const chunk = await bundle(entry);
  const modules = chunk.moduleIds.filter((id) => isAbsolute(id) && id !== entry && !id.includes("/.packhost/"));
  writeFileSync(join(folder, ".packhost/imported"), modules.join("\n"));
  componentize(withoutDynamicImports(chunk.code), authorsLines(chunk));
} catch (error) {
  console.error(stripVTControlCharacters(error.message));
  process.exit(1);
}
