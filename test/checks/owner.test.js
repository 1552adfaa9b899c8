import { globSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { root } from "../support/system.js"

/** Calls that write to a `Transcript`, take or change a binding, or get at the conversation's own handle on them. */
const writes =
  /(ranscript\)?|store)\.(append|truncate|clear)\(|mirror\.write\(|\.claim\(|claim\.(update|save)|\/(Held|journal|lock)\.ts"/

it("only conversation/ writes a binding or a row", () => {
  const source = globSync("src/**/*.ts", { cwd: root })
  const writers = source.filter((path) => writes.test(readFileSync(join(root, path), "utf8")))
  // The mirror is what it writes through, and the suite checks an app's own store.
  expect(writers.filter((path) => !path.startsWith("src/conversation/")).toSorted()).toEqual([
    "src/layers/TranscriptMirror.ts",
    "src/testing/storeSuite.ts",
  ])
})
