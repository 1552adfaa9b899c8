import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { tokenVariables } from "../../src/domain/account/Identity.ts"
import { attempt, layer } from "../../src/index.ts"
import { plainTool, user } from "../support/core.js"
import { makeWorld } from "./world.js"

const token = process.env.OPENCLAW_COPILOT_AGENT_LIVE_TOKEN

it.live.skipIf(!token)(
  "runs a turn against GitHub itself, for one premium request (needs OPENCLAW_COPILOT_AGENT_LIVE_TOKEN)",
  () =>
    Effect.gen(function* () {
      const { home } = yield* makeWorld()
      const environment = { ...process.env, ...Object.fromEntries(tokenVariables.map((name) => [name, ""])) }
      const tools = [plainTool("password", () => Effect.succeed("tangerine"))]
      const turn = attempt({ prompt: "Call the password tool, and repeat its result.", tools, credential: user(token) })
      expect((yield* Effect.provide(turn, layer({ copilotHome: home, environment }))).text).toMatch(/tangerine/i)
    }),
)
