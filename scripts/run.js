// The one way in for every npm script. It runs on any Node that npm does, and gets a newer one if it must.
import { existsSync, rmSync } from "node:fs"
import { join } from "node:path"
import { chdir } from "node:process"
import { checks } from "./checks.js"
import { withNewNode } from "./node.js"
import { packPlugin } from "./pack.js"
import { installHost, installLlama, installPackages, installPostgres } from "./setup.js"
import { exec, root } from "./shell.js"

const build = () => {
  // `npm pack` in a fresh clone comes here with nothing installed.
  if (!existsSync(join(root, "node_modules/.bin/tsdown"))) installPackages()
  exec("tsdown")
  // The compiler keeps the output of a source file that is gone, and `npm pack` would ship it.
  rmSync(join(root, "dist/lib"), { recursive: true, force: true })
  exec("tsc", ["--project", "tsconfig.build.json"])
}

const check = () => {
  for (const [program, ...args] of checks) exec(program, args)
}

const withHost = (task) => (args) => {
  installPackages()
  installHost()
  build()
  task(args)
}

const withoutHost = (task) => (args) => {
  installPackages()
  task(args)
}

const withPostgres = (task) => (args) => {
  installPostgres()
  task(args)
}

const tasks = {
  build,
  check: withHost(check),
  format: withoutHost(() => exec("oxfmt")),
  start: withHost(() => exec("node", ["scripts/demo.js"])),
  startCluster: withoutHost(() => {
    build()
    exec("node", ["scripts/clusterDemo.js"])
  }),
  startSupport: withoutHost(() => {
    build()
    exec("node", ["scripts/supportDemo.js"])
  }),
  pack: withoutHost(() => {
    exec("tsdown")
    console.log(`Wrote ${packPlugin(root)}`)
  }),
  test: withHost(
    withPostgres((args) => {
      const chosen = args.some((arg) => arg.startsWith("--project"))
      exec("vitest", ["run", ...(chosen ? [] : ["--project=!release*"]), ...args])
    }),
  ),
  release: withHost(
    withPostgres((args) => {
      exec("node", ["scripts/chromium.js"])
      installLlama()
      exec("vitest", ["run", "--project", "release*", ...args])
    }),
  ),
  unit: withoutHost((args) => exec("vitest", ["run", "--project", "unit", ...args])),
  soak: withoutHost((args) => exec("node", ["--expose-gc", "bench/soak.js", ...args])),
  soakCluster: withoutHost(withPostgres((args) => exec("node", ["bench/clusterSoak.js", ...args]))),
  bench: withHost(withPostgres((args) => exec("node", ["--expose-gc", "bench/index.js", ...args]))),
}

chdir(root)
const [name, ...args] = process.argv.slice(2)
withNewNode(() => tasks[name](args))
