import { definePluginEntry } from "openclaw/plugin-sdk/plugin-entry"
import { makeHarness } from "./harness.ts"
import { awaitRetirements, markRetiring } from "./host/reload.ts"
import { mentionsSubscription } from "./models/supports.ts"

// OpenClaw imports this file on every command, so all that is heavy waits behind an `import()`.
const entry: ReturnType<typeof definePluginEntry> = definePluginEntry({
  id: "copilot",
  name: "GitHub Copilot agent runtime",
  description: "Runs agent turns through the GitHub Copilot SDK, on a subscription or your own model endpoint.",
  register(api) {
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
    api.registerAgentHarness(harness)
    api.registerCommand({
      name: "copilot",
      description: "Show what this chat has cost. With `models`, show the account's models and prices.",
      acceptsArgs: true,
      // Anyone in a chat may see its cost. The handler keeps the account's figures for owners.
      requireAuth: false,
      handler: answerCommand,
    })
    // The host calls `harness.dispose` on one instance of the plugin, and runs turns on another.
    api.lifecycle.onDispose?.(() => {
      markRetiring()
      return harness.dispose?.()
    })
    if (api.registrationMode === "full") api.on("gateway_stop", awaitRetirements)
  },
})

export default entry
