// Bundles the prelude: node bundle.js OUTPUT

import { build } from "rolldown";

await build({
  input: "js/prelude.js",
  // Neither a browser nor Node, so the libraries use their own code throughout.
  platform: "neutral",
  resolve: { mainFields: ["module", "main"] },
  // QuickJS keeps each function's source, and the SDK names its errors after their classes.
  output: { file: process.argv[2], format: "esm", minify: { mangle: { keepNames: true }, compress: false } },
});
