// A second plugin for the host tests: a chat channel, some tools, and a listener on every hook.
import { registerChannel } from "./channel.js"
import { registerDirect } from "./direct.js"
import { registerEngine } from "./engine.js"
import { registerHooks } from "./hooks.js"
import { notes } from "./notes.js"
import { registerRecords } from "./records.js"
import { registerRun } from "./run.js"
import { registerSandbox } from "./sandbox.js"
import { registerTools } from "./tools.js"

export default {
  id: "lab",
  name: "Lab",
  register(api) {
    registerChannel(api)
    if (api.pluginConfig?.channelOnly) return
    registerDirect(api)
    registerEngine(api)
    registerHooks(api)
    registerRecords(api)
    registerRun(api)
    registerSandbox()
    registerTools(api)
    api.registerGatewayMethod("lab.notes", ({ params, respond }) =>
      respond(true, { notes: notes.filter(({ key }) => key === params.key) }),
    )
  },
}
