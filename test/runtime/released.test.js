import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { attempt, compact, reset } from "../../src/index.ts"
import { implemented, wrapped } from "../release/services.ts"
import { plainTool, quietly } from "../support/core.js"
import { call, conversationIn, sharedPrefix } from "../support/script.js"
import { makeWorld } from "./world.js"

const say = (prompt, more) => attempt({ conversation: "c", prompt, tools: [plainTool("work")], ...more })

describe("a program of the first release", () => {
  it.scopedLive("that wraps every service, in a graph built by hand, gets the new sessions", () =>
    Effect.gen(function* () {
      const { options, endpoint, last } = yield* makeWorld([
        call("work"),
        "ok",
        { error: { status: 400 } },
        "ok",
        "SHORT",
      ])
      const used = new Set()
      yield* Effect.gen(function* () {
        yield* say("apple")
        yield* Effect.flip(say("banana"))
        const before = last()
        yield* say("cherry")
        expect(sharedPrefix(before, last())).toBe(1)
        yield* compact({ conversation: "c" })
        yield* say("damson", { model: "m", endpoint: endpoint() })
        expect(conversationIn(last())).toMatch(/SHORT[^]*damson/)
        yield* reset({ conversation: "c" })
      }).pipe(Effect.provide(wrapped(options, used)), quietly)
      expect([...used].toSorted().join(" ")).toBe(
        "Auth Bindings ByokProxy Catalog ClientPool CopilotSdk EndpointClient Sessions Settings ToolBridge Transcript TranscriptMirror",
      )
    }),
  )

  it.scopedLive("that has its own stores and sessions is still sent the history ahead of the prompt", () =>
    Effect.gen(function* () {
      const { app } = yield* makeWorld()
      const turns = Effect.all([say("apple"), say("banana"), compact({ conversation: "c" })])
      const [first, second, compacted] = yield* Effect.provide(app(turns), implemented)
      expect(first.text).toBe("apple")
      expect(second.text).toMatch(/^<quoted_history>[^]*"apple"[^]*<\/quoted_history>\n\nbanana$/)
      expect(compacted.summary).toBe("own")
    }),
  )
})
