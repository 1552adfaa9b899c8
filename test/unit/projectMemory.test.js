import { expect, it } from "vitest"
import { forProjects } from "../../src/openclaw/instructions/projectMemory.ts"

it.each([
  ["- for all", true],
  ["- here <!-- project: example.test/Lab/here -->", true],
  ["- here <!--PROJECT : Example.TEST/Lab/here ; path:/Work -->\r", true],
  ["- there <!-- project: example.test/lab/here -->", false],
  ["- both <!-- project: example.test/Lab/here; example.test/there -->", false],
  ["- first line\n  second line <!-- project: example.test/there -->", false],
  ["## A heading <!-- project: example.test/there -->\nIts text.", false],
  ["- no key <!-- project: -->", false],
  ["- cut short <!-- project: example.test/Lab/here", false],
])("the entry %j is kept: %s", (entry, kept) => {
  const lines = (...middle) => ["# Memory", ...middle, "- last"].join("\n")
  expect(forProjects(["example.test/Lab/here", "path:/Work"], lines(entry))).toBe(kept ? lines(entry) : lines())
})
