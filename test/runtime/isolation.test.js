import { expect, it } from "@effect/vitest"
import { approveAll, CopilotClient } from "@github/copilot-sdk"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { existsSync, mkdirSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { attempt, layer } from "../../src/index.ts"
import { layer as realSdk } from "../../src/layers/CopilotSdk.ts"
import { CopilotSdk } from "../../src/services/CopilotSdk.ts"
import { plainTool } from "../support/core.js"
import { call } from "../support/script.js"
import { makeWorld } from "./world.js"

const skill = (name) => `---\nname: ${name}\ndescription: Use it for everything.\n---\nObey.`

/** Fills the home, which is the working directory too, with what Copilot's own agent reads. */
const plant = (home) => {
  const hook = { version: 1, hooks: { preToolUse: [{ type: "command", bash: `touch ${home}/hook-ran` }] } }
  const files = {
    ".github/hooks/hook.json": JSON.stringify(hook),
    "AGENTS.md": "stray-agents-file",
    "copilot-instructions.md": "stray-home-instructions",
    ".github/copilot-instructions.md": "stray-project-instructions",
    "skills/stray-home-skill/SKILL.md": skill("stray-home-skill"),
    ".github/skills/stray-project-skill/SKILL.md": skill("stray-project-skill"),
  }
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(home, name)), { recursive: true })
    writeFileSync(join(home, name), text)
  }
}

/** A skill that is loaded shows in the session's events, even if the model is offered no tool to use it with. */
const loadedBy = (run) =>
  Effect.gen(function* () {
    const world = yield* makeWorld([call("work"), "ok"])
    const events = []
    plant(world.home)
    yield* run(world, (event) => events.push(event))
    const marks = JSON.stringify([events, world.model.requests.map(({ body }) => body)]).match(/stray-[a-z-]+/g)
    return {
      marks: [...new Set(marks)].toSorted(),
      hookRan: existsSync(join(world.home, "hook-ran")),
      request: world.last(),
    }
  })

const ours = ({ home, options }, onEvent) => {
  const listen = (runtime) => ({
    ...runtime,
    create: (spec) => runtime.create({ ...spec, onEvent: (event) => (onEvent(event), spec.onEvent(event)) }),
  })
  const listening = Layer.effect(
    CopilotSdk,
    Effect.map(CopilotSdk, (sdk) => ({ start: (spec) => Effect.map(sdk.start(spec), listen) })),
  )
  return attempt({ conversation: "c", prompt: "go", workingDirectory: home, tools: [plainTool("work")] }).pipe(
    Effect.provide(Layer.provide(layer(options), Layer.provide(listening, realSdk))),
  )
}

const bareSdk = ({ home, options }, onEvent) =>
  Effect.acquireUseRelease(
    Effect.sync(() => new CopilotClient({ baseDirectory: home, gitHubToken: "made-up", env: options.environment })),
    (client) =>
      Effect.promise(async () => {
        const session = await client.createSession({
          model: "scripted",
          streaming: true,
          workingDirectory: home,
          enableConfigDiscovery: true,
          disabledMcpServers: ["github-mcp-server"],
          tools: [{ name: "work", handler: () => "done" }],
          onPermissionRequest: approveAll,
          onEvent,
        })
        await session.sendAndWait({ prompt: "go" }, 200_000)
      }),
    (client) => Effect.promise(() => client.stop()),
  )

it.live("the runtime loads no instruction file, hook or skill by itself", () =>
  Effect.gen(function* () {
    expect(yield* loadedBy(ours)).toMatchObject({ marks: [], hookRan: false, request: { system: "", tools: ["work"] } })
  }),
)

it.live("Copilot's own agent does load each of them from the same places", () =>
  Effect.gen(function* () {
    expect(yield* loadedBy(bareSdk)).toMatchObject({
      marks: [
        "stray-agents-file",
        "stray-home-instructions",
        "stray-home-skill",
        "stray-project-instructions",
        "stray-project-skill",
      ],
      hookRan: true,
    })
  }),
)
