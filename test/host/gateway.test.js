// The suites that share one gateway and its scripted model. They are one file, so that no two run at once.
import { globSync } from "node:fs"
import { basename, join } from "node:path"
import { describe } from "vitest"

for (const file of globSync(join(import.meta.dirname, "suites/*.js")).toSorted())
  describe(basename(file, ".js"), () => import(file))
