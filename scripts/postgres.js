// An older Node loads this too, on its way to a newer one, and has no `globSync` to import by name.
import * as fs from "node:fs"
import { delimiter, join } from "node:path"
import { root } from "./shell.js"

export const ownPostgres = join(root, ".cache/postgres")

/** The folder that has PostgreSQL's server: the set-up's own, one on the path, or Debian's. */
export const findPostgres = () =>
  [join(ownPostgres, "bin"), ...process.env.PATH.split(delimiter), ...fs.globSync("/usr/lib/postgresql/*/bin")].find(
    (folder) => ["postgres", "initdb"].every((program) => fs.existsSync(join(folder, program))),
  )
