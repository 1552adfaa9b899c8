// Nothing runs on macOS here, so this looks for what is known to fail there.
import { globSync, readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { expect, it } from "vitest"
import { root } from "../support/system.js"

const textOf = (file) => readFileSync(join(root, file), "utf8")

const withImports = (entries) => {
  const files = new Set(entries)
  for (const file of files)
    for (const [, path] of textOf(file).matchAll(/ from "(\.[^"]+)"/g)) files.add(join(dirname(file), path))
  return [...files]
}

it("only the search for detached commands names a path, program or platform that only Linux has", () => {
  const files = withImports([...globSync("src/**/*.ts", { cwd: root }), "scripts/run.js", "scripts/demo.js"])
  expect(files).toContain("test/support/openclaw.js")
  const linuxOnly = /["`]\/(proc|sys|dev\/shm)\b|linux-|"(script|setsid|findmnt|flock|timeout|systemctl)",\s*(\[|args)/
  // Elsewhere this one finds nothing, and only the commands that the runtime knows of are stopped.
  expect(files.filter((file) => linuxOnly.test(textOf(file)))).toEqual(["src/layers/sdk/agent/processes.ts"])
})

it("no two files differ only in the case of their names", () => {
  const paths = globSync("{src,scripts,examples,docs,bench,test/support}/**", { cwd: root })
  const twins = Object.values(Object.groupBy(paths, (path) => path.toLowerCase())).filter(({ length }) => length > 1)
  expect([paths.includes("src/program.ts"), twins]).toEqual([true, []])
})
