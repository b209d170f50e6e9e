// What `packhost build` runs for a QuickJS pack with npm dependencies: node bundle.js PACK_FOLDER MAIN OUTPUT

import { writeFileSync } from "node:fs";
import { isAbsolute, relative } from "node:path";
import { stripVTControlCharacters } from "node:util";

import { rolldown } from "rolldown";

const [folder, main, output] = process.argv.slice(2);

async function bundle() {
  const bundler = await rolldown({
    input: main,
    cwd: folder,
    platform: "browser",
    // The engine has the SDK.
    external: "packhost-sdk",
    onLog(level, log, print) {
      if (log.code !== "UNRESOLVED_IMPORT") return print(level, log);
      const hint = "if that is an npm package, add it to `dependencies`; a pack has none of Node's modules";
      throw new Error(`${relative(folder, log.id)} imports \`${log.exporter}\`; ${hint}`);
    },
  });
  // Every run parses the bundle, so it has no comments.
  const options = { format: "esm", dir: folder, sourcemap: "hidden", codeSplitting: false, comments: { jsdoc: false } };
  return (await bundler.generate(options)).output[0];
}

try {
  const { code, map, moduleIds } = await bundle();
  const { sourcesContent, ...mappings } = JSON.parse(map.toString());
  // An error shows the lines of the author's own files, and of no dependency.
  const sources = mappings.sources.map((path, index) => [path, sourcesContent[index] ?? ""]);
  const files = Object.fromEntries(sources.filter(([path]) => !/(^|\/)node_modules\//.test(path)));
  writeFileSync(output, JSON.stringify({ code, map: JSON.stringify(mappings), files, imported: moduleIds.filter(isAbsolute) }));
} catch (error) {
  console.error(stripVTControlCharacters(error.message).replace(/^\s+at .*\n?/gm, ""));
  process.exit(1);
}
