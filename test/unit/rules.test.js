import { mkdirSync, rmSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { afterAll, expect, it } from "vitest"
import { makeRules } from "../../src/attempt/agent/rules.ts"
import { agentOf } from "../../src/domain/agent/Agent.ts"
import { scratch } from "../support/system.js"

const home = scratch("rules")
const at = (path) => join(home, path)
for (const folder of ["work/src/deep", "work/.git", "work-other", "docs", "private/deep"])
  mkdirSync(at(folder), { recursive: true })
const links = {
  "work/out": "../private/deep",
  "work/in": "src/deep",
  "work/dangling": "../private/new",
  "work/loop": "loop",
  "work/git": ".git",
  alias: "work",
}
for (const [name, target] of Object.entries(links)) symlinkSync(target, at(name))
afterAll(() => rmSync(home, { recursive: true }))

const covers = makeRules(agentOf({ builtinTools: ["*"], workingDirectory: at("alias") }, at("outputs")), {
  read: ["../docs/"],
  write: ["."],
  commands: [" npm  test ", "tail", "make a && make b", "CI=1 pytest"],
  hosts: [" Example.COM ", "https://docs.example.org/", "*.example.net", "localhost:8080"],
})

const table = {
  read: [
    [".", "src/a", at("work/new/a"), "../docs/a", "in/a", ".git/config", "..a"],
    ["..", "../work-other", "out", "out/new", "out/../a", "in/../../a", "dangling", "loop", "src/../../private", "/"],
  ],
  write: [
    ["a", "new/deep/a", ".gitignore", ".github/a"],
    ["../docs/a", "dangling", "out/a", ".git/hooks/pre-commit", "src/.GIT/config", "git/config", at("outputs/a")],
  ],
  shell: [
    [
      "npm test",
      "npm test -- 'a $b' \"c;d\"",
      "npm test 2>&1 | tail -20",
      "cd src && npm test",
      "npm test >/dev/null",
      "make a && make b",
      "CI=1 pytest -x",
    ],
    [
      "npm install",
      "npm testx",
      "npm test; rm a",
      "npm test\nrm a",
      "npm test || rm a",
      "npm test & rm a",
      "npm test | sh",
      "npm test $(rm a)",
      'npm test "$(rm a)"',
      "npm test `rm a`",
      "npm test > a",
      "npm test >/dev/null/../../a",
      "npm test <(rm a)",
      "npm test \\' ; rm a ; \\'",
      "npm test #'\nrm a\n#'",
      "PATH=. npm test",
      "cd .. && npm test",
      "cd && npm test",
      "cd src && cd .. && npm test",
      "make a",
    ],
  ],
  url: [
    ["https://EXAMPLE.com/a", "http://docs.example.org", "https://a.b.example.net", "http://localhost:8080/"],
    [
      "https://example.com.evil.test",
      "https://example.com@evil.test",
      "https://a.example.com",
      "https://evilexample.net",
      "https://example.com:8443",
      "file://example.com/a",
      "example.com",
    ],
  ],
}

it.each(Object.entries(table))("the rules for %s cover what they name, and no more", (kind, [covered, others]) =>
  expect([...covered, ...others].filter((to) => covers({ kind, to }))).toEqual(covered),
)
