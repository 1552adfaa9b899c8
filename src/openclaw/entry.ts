import { makeHarness } from "./harness.ts"
import { awaitRetirements, markRetiring } from "./host/reload.ts"
import type { OpenClawPluginApi } from "./host/types.ts"
import { mentionsSubscription } from "./models/supports.ts"

// OpenClaw imports this file on every command, so all that is heavy waits behind an `import()`.
const entry = {
  id: "copilot",
  name: "GitHub Copilot agent runtime",
  description: "Runs agent turns through the GitHub Copilot SDK, on a subscription or your own model endpoint.",
  register(api: OpenClawPluginApi): void {
    api.registerCli(
      async ({ program, config }) => (await import("./cli.ts")).addCommands(program, config, api.rootDir),
      {
        descriptors: [
          {
            name: "copilot",
            description: "Check the Copilot agent runtime, and see what it costs",
            hasSubcommands: true,
          },
        ],
      },
    )
    if (api.registrationMode === "cli-metadata") return

    const { harness, answerCommand } = makeHarness(api.pluginConfig, (...args) =>
      api.runtime.llm.acquireLocalService(...args),
    )
    // If a harness can list models, the host rebuilds its catalog twice in each BYOK turn.
    // It registers the plugin again when the config changes.
    if (!mentionsSubscription(api.config)) delete harness.loadModelCatalog
    api.registerCommand({
      name: "copilot",
      description: "Show what this chat has cost. With `models`, show the account's models and prices.",
      acceptsArgs: true,
      // Anyone in a chat may see its cost. The handler keeps the account's figures for owners.
      requireAuth: false,
      handler: answerCommand,
    })
    // The host calls `harness.dispose` on one instance of the plugin, and runs turns on another. By then it may also
    // have retired that instance, and logs the call as failed. So the harness keeps `dispose` only if there is no other way.
    const registered = { ...harness }
    if (api.lifecycle.onDispose) delete registered.dispose
    api.registerAgentHarness(registered)
    api.lifecycle.onDispose?.(() => {
      markRetiring()
      return harness.dispose?.()
    })
    if (api.registrationMode === "full") api.on("gateway_stop", awaitRetirements)
  },
}

export default entry
