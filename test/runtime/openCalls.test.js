import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as DurableDeferred from "effect/workflow/DurableDeferred"
import * as Workflow from "effect/workflow/Workflow"
import * as WorkflowEngine from "effect/workflow/WorkflowEngine"
import { spawn } from "node:child_process"
import { once as onceEvent } from "node:events"
import { attempt, AttemptError, resume } from "../../src/index.ts"
import { onBoth } from "../support/both.js"
import { plainTool } from "../support/core.js"
import { calls, messages, once, openCalls } from "../support/openCalls.js"
import { bytesOf, toolResultsIn } from "../support/script.js"
import { root } from "../support/system.js"
import { makeWorld, onRuntime } from "./world.js"

onBoth((test) => [openCalls, once, messages].forEach((suite) => suite(test)))

/** Runs `turn` in a process of its own, whose tools kill it. */
const diesInTool = ({ options }, turn) =>
  Effect.promise(() => {
    const program = `
      import * as Effect from "effect/Effect"
      import { attempt, layer, resume } from "./src/index.ts"
      const run = () => Effect.sync(() => process.kill(process.pid, "SIGKILL"))
      const tools = [{ name: "look" }, { name: "pay", needsApproval: true }].map((tool) => ({ ...tool, description: "", parameters: {}, run }))
      const turn = { ...${JSON.stringify(turn)}, tools }
      await Effect.runPromise(Effect.provide((turn.decisions ? resume : attempt)(turn), layer(${JSON.stringify(options)})))`
    return onceEvent(spawn(process.execPath, ["--input-type=module", "--eval", program], { cwd: root }), "exit")
  }).pipe(Effect.map(([, signal]) => expect(signal).toBe("SIGKILL")))

it.live("a process that is killed inside a tool leaves a turn that another finishes, with no tool run twice", () =>
  Effect.gen(function* () {
    const world = yield* makeWorld([calls("look"), calls("pay"), "Done."])
    const never = () => Effect.die("It ran twice.")
    const tools = [plainTool("look", never), plainTool("pay", never, { needsApproval: true })]
    const turn = { conversation: "c", prompt: "go", turnId: "t", once: true }
    const approval = { conversation: "c", decisions: [{ id: "pay", approved: true }] }

    yield* diesInTool(world, turn)
    expect((yield* world.app(attempt({ ...turn, tools }))).pending).toHaveLength(1)
    yield* diesInTool(world, approval)
    expect((yield* world.app(resume({ ...approval, tools }))).text).toBe("Done.")
    expect(toolResultsIn(world.last())).toEqual(Array(2).fill(expect.stringContaining("outcome is unknown")))
    expect(world.model.requests.map(({ headers }) => headers["x-initiator"])).toEqual(["user", "agent", "agent"])
  }),
)

it.live(
  "a resumed turn sends what an unbroken one would, its model's reasoning included, on each wire",
  onRuntime({}, function* ({ model, endpoint, last }) {
    // One call a reply, since a live session sends results in the order in which they happen to reach it.
    const script = [calls("look"), { opaqueReasoning: "SIGNED", reasoning: "Hm.", ...calls("pay") }, "ok"]
    for (const api of ["openai-completions", "openai-responses", "anthropic-messages"]) {
      const sent = []
      for (const needsApproval of [false, true]) {
        const tools = [plainTool("pay", undefined, { needsApproval }), plainTool("look")]
        const given = {
          conversation: `${api}${needsApproval}`,
          model: "m",
          endpoint: endpoint({ api }),
          reasoningEffort: "low",
          tools,
        }
        model.play(script)
        const { pending } = yield* attempt({ ...given, prompt: "go" })
        if (pending) yield* resume({ ...given, decisions: pending.map(({ id }) => ({ id, approved: true })) })
        sent.push(
          bytesOf(last())
            .join()
            .replaceAll(/"(id|text|content)":"(rs_|<current)[^"]*"/g, ""),
        )
      }
      expect(sent[1]).toBe(sent[0])
      expect(sent[1]).toContain(api === "openai-completions" ? "Hm." : "SIGNED")
    }
  }),
)

it.live(
  "a workflow that suspends inside a tool is suspended, and the model is not called again",
  onRuntime({ script: [calls("wait"), "never"] }, function* ({ model }) {
    const signature = DurableDeferred.make("signature", { success: Schema.String })
    const flow = Workflow.make("flow", {
      payload: { id: Schema.String },
      idempotencyKey: ({ id }) => id,
      success: Schema.String,
      error: AttemptError,
    })
    const tools = [plainTool("wait", () => DurableDeferred.await(signature))]
    const live = flow.toLayer(() => Effect.map(attempt({ prompt: "go", tools }), ({ text }) => text))
    const outcome = yield* flow.execute({ id: "1" }, { discard: true }).pipe(
      Effect.flatMap((id) => Effect.repeat(Effect.delay(flow.poll(id), 10), { until: Option.isSome })),
      Effect.map(Option.getOrThrow),
      Effect.provide(Layer.provideMerge(live, WorkflowEngine.layerMemory)),
    )
    expect([outcome._tag, model.requests.length]).toEqual(["Suspended", 1])
  }),
)
