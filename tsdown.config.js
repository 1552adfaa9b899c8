import { defineConfig } from "tsdown"

// The plugin carries the part of Effect that it uses, which loads several times faster than the package does.
// The library is compiled file by file (tsconfig.build.json), so an app has one copy of Effect.
export default defineConfig({
  entry: "src/openclaw/entry.ts",
  outDir: "dist/openclaw",
  platform: "node",
  fixedExtension: false,
  dts: false,
  logLevel: "warn",
  outputOptions: {
    // In a file of its own, so that a test which loads the plugin a hundred times loads Effect once.
    codeSplitting: { groups: [{ name: "effect", test: /node_modules/ }] },
    // More than half of Effect's text is its manual.
    comments: { jsdoc: false },
  },
  deps: {
    neverBundle: [/^openclaw\//, "@github/copilot-sdk"],
    alwaysBundle: [/^effect(\/|$)/],
    onlyBundle: false,
  },
})
