import { existsSync, globSync, readFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { expect, it } from "vitest"
import { root } from "../support/system.js"

const pages = globSync(["*.md", "docs/**/*.md"], { cwd: root })
const proseOf = (page) => readFileSync(join(root, page), "utf8").replace(/```[^]*?```/g, "")

const anchorsOf = (page) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  )

const links = pages.flatMap((page) =>
  [...proseOf(page).matchAll(/\]\((?!https:)([^)#]*)#?([^)]*)\)/g)].map(([, path, anchor]) => ({
    page,
    target: path ? join(dirname(page), path) : page,
    anchor,
  })),
)

it("each link in the docs leads to a file, and to a heading that it has", () => {
  const works = ({ target, anchor }) =>
    existsSync(join(root, target)) && (!anchor || anchorsOf(target).includes(anchor))
  expect(links.filter((link) => !works(link))).toEqual([])
})

it("each page but the README can be reached from another", () =>
  expect(pages.filter((page) => !links.some((link) => link.target === page && link.page !== page))).toEqual([
    "README.md",
  ]))
