import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Copilot from "../../src/index.ts"
import { plainTool, quietly, rowsOf } from "../support/core.js"
import { call } from "../support/script.js"
import { makeWorld } from "./world.js"

const { layers } = Copilot

const wrappable = [
  [Copilot.Auth, layers.auth, "resolve"],
  [Copilot.ClientPool, layers.clientPool, "lease"],
  [Copilot.ByokProxy, layers.byokProxy, "open"],
  [Copilot.ToolBridge, layers.toolBridge, "describe"],
  [Copilot.TranscriptMirror, layers.transcriptMirror, "write"],
  [Copilot.Transcript, layers.fileTranscript, "append"],
  [Copilot.Bindings, layers.bindings, "claim"],
]

it.live("a turn goes through each service that an app has wrapped, with the settings of both layers", () =>
  Effect.gen(function* () {
    const { options, endpoint } = yield* makeWorld([call("work"), "ok", call("work")])
    const used = new Set()
    const wrapped = wrappable.map(([service, own, method]) =>
      Layer.effect(
        service,
        Effect.map(service, (inner) => ({
          ...inner,
          [method]: (...given) => (used.add(method), inner[method](...given)),
        })),
      ).pipe(Layer.provide(own)),
    )
    const graph = Copilot.layer({ maxSteps: 2 }).pipe(Layer.provide(wrapped), Layer.provide(layers.settings(options)))
    const turn = Copilot.attempt({
      conversation: "c",
      prompt: "go",
      model: "m",
      endpoint: endpoint(),
      tools: [plainTool("work")],
    })

    yield* Effect.gen(function* () {
      yield* turn
      expect(yield* rowsOf("c")).toEqual(["user: go", "assistant:", "tool: work ran", "assistant: ok"])
      expect(used).toEqual(new Set(wrappable.map(([, , method]) => method)))
      expect(yield* Effect.flip(turn)).toMatchObject({ _tag: "LimitReached", used: 2 })
    }).pipe(Effect.provide(graph), quietly)
  }),
)
