import { expect, it } from "vitest"
import { run } from "../support/package.js"
import { root } from "../support/system.js"

const register = (entry) => `
  import { registerHooks } from "node:module"
  await import("openclaw/plugin-sdk/plugin-entry")
  const imported = []
  registerHooks({ resolve: (specifier, context, next) => (imported.push(specifier), next(specifier, context)) })
  const { default: plugin } = await import("./${entry}")
  const ids = []
  const registerAgentHarness = ({ id, loadModelCatalog }) => ids.push(loadModelCatalog ? id + " with a catalog" : id)
  for (const model of ["mine/big", "GitHub-Copilot/auto"])
    plugin.register({ config: { agents: { defaults: { model } } }, registerCli() {}, registerCommand() {}, registrationMode: "full", registerAgentHarness, on() {}, lifecycle: {} })
  console.log(JSON.stringify({ ids, imported }))`

it.each(["dist/openclaw/entry.js", "src/openclaw/entry.js"])(
  "registering %s loads neither Effect nor the SDK, starts nothing and writes nothing",
  async (entry) => {
    // Under these permissions Node throws on a child process, a worker or a file opened for writing.
    const args = ["--permission", "--allow-fs-read=*", "--input-type=module", "--eval", register(entry)]
    const { ids, imported } = JSON.parse(await run(process.execPath, args, { cwd: root }))
    expect(ids).toEqual(["copilot", "copilot with a catalog"])
    expect(
      imported.filter(
        (name) => !/entry|harness|supports|endpointApis|reload|^node:(async_hooks|fs|timers\/promises)$/.test(name),
      ),
    ).toEqual([])
  },
)
