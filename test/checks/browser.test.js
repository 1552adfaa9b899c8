import { readFileSync } from "node:fs"
import { dirname, join, relative } from "node:path"
import { expect, it } from "vitest"
import { root } from "../support/system.js"

/** The packages and Node's globals that a module needs, with all that it imports. */
const needsOf = (entry) => {
  const [files, needs] = [new Set([join(root, entry)]), new Set()]
  for (const file of files) {
    const code = readFileSync(file, "utf8")
    for (const [, name] of code.matchAll(/^(?:import|export) (?!type )[^"=]*from "(.*)"/gm))
      if (name.startsWith(".")) files.add(join(dirname(file), name))
      else needs.add(name.split("/")[0])
    if (/\b(Buffer|process)\.\w/.test(code)) needs.add(`a global in ${relative(root, file)}`)
  }
  return [...needs]
}

it("the Schemas' entry needs Effect, and nothing of Node", () => {
  expect(needsOf("src/library/schemas.ts")).toEqual(["effect"])
  expect(needsOf("src/index.ts")).toContain("node:fs")
})
