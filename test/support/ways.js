// Every way into a turn. Each makes one model call that costs a credit, and then goes on its own way into `script`.
import * as LanguageModel from "effect/ai/LanguageModel"
import * as Tool from "effect/ai/Tool"
import * as Toolkit from "effect/ai/Toolkit"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { answerWithUsage, attempt, layer, resume } from "../../src/index.ts"
import { CopilotLanguageModel } from "../../src/library/ai.ts"
import { eventually, plainTool, watchingLeases } from "./core.js"
import { call } from "./script.js"

const lead = call("lead")
const hang = { ending: "hang" }
const inChat = { conversation: "c", prompt: "go" }
const once = { ...inChat, turnId: "t", once: true }

/** Runs `turn`, which is given the way to kill its first runtime. */
const mortal = Effect.fnUntraced(function* (turn) {
  const leased = yield* Deferred.make()
  const kill = Effect.flatMap(Deferred.await(leased), (runtime) => runtime.kill)
  return yield* turn(kill).pipe(watchingLeases((runtime) => Deferred.doneUnsafe(leased, Effect.succeed(runtime))))
})

const secondCall = (model) => eventually(() => model.requests.length === 2)

/**
 * `run` is given the turn's options and the model, and tells `paid` of each result or error that its caller gets on the
 * way, except the last. `before` has the model's replies ahead of the script.
 */
export const ways = {
  prompt: { before: [lead], run: (input) => attempt({ ...inChat, ...input }) },

  "own messages": {
    before: [lead],
    run: (input) => attempt({ ...input, messages: [{ role: "user", text: "go" }] }),
  },

  decision: {
    before: [lead],
    run: Effect.fnUntraced(function* ({ tools, ...options }, { paid }) {
      const guard = (tool) => (tool.name === "lead" ? tool : { ...tool, needsApproval: true })
      const input = { ...options, conversation: "c", tools: tools.map(guard) }
      let result = yield* attempt({ ...inChat, ...input })
      while (result.pending) {
        paid(result)
        result = yield* resume({ ...input, decisions: result.pending.map(({ id }) => ({ id, approved: true })) })
      }
      return result
    }),
  },

  repair: {
    before: ["This is no JSON."],
    run: (input) =>
      answerWithUsage(Schema.String, { ...inChat, ...input, repairs: 1 }).pipe(
        // A turn that a tool has ended has no answer.
        Effect.catchTag("AnswerInvalid", Effect.succeed),
      ),
  },

  "retry after a runtime was lost in a model call": {
    before: [lead, hang],
    run: (input, { model }) =>
      mortal((kill) =>
        Effect.raceFirst(attempt({ ...inChat, ...input }), Effect.all([secondCall(model), kill, Effect.never])),
      ),
  },

  "retry after a runtime was lost in a tool": {
    before: [lead],
    run: ({ tools, ...options }) =>
      mortal((kill) => {
        const doomed = (tool) => ({ ...tool, run: (...given) => Effect.andThen(kill, tool.run(...given)) })
        return attempt({
          ...inChat,
          ...options,
          tools: tools.map((tool) => (tool.name === "lead" ? tool : doomed(tool))),
        })
      }),
  },

  "once again": {
    before: [lead, { error: { status: 400 } }],
    run: (input) => Effect.andThen(Effect.flip(attempt({ ...once, ...input })), attempt({ ...once, ...input })),
  },

  takeover: {
    before: [lead, hang],
    run: (input, { model }) =>
      Effect.raceFirst(attempt({ ...once, ...input }), secondCall(model)).pipe(
        Effect.provide(layer({ maxRuntimes: 3 })),
        Effect.andThen(attempt({ ...once, ...input })),
      ),
  },

  // Its caller runs the tools and the loop, so it has only the rules of a model call.
  LanguageModel: {
    before: [lead],
    runsNoTool: true,
    run: Effect.fnUntraced(function* ({ onCharge }, { paid }) {
      const toolkit = Toolkit.make(Tool.make("lead", { success: Schema.String }))
      const config = { onCharge: (charge) => (paid(charge), onCharge(charge)) }
      const generate = LanguageModel.generateText({ prompt: "go", toolkit }).pipe(
        Effect.provide([
          CopilotLanguageModel.model("scripted", config),
          toolkit.toLayer({ lead: () => Effect.succeed("") }),
        ]),
      )
      const { text } = yield* Effect.mapError(Effect.andThen(generate, generate), ({ reason }) => reason.cause)
      return { text }
    }),
  },
}

/** Takes a turn in one way. `work` has the fields of its tool `work`, and `options` those of the turn. */
export const takeWay = Effect.fnUntraced(function* (way, model, { script, work, options }) {
  const costing = (step) => ({ ...(typeof step === "string" ? { text: step } : step), credits: 1 })
  model.play([...way.before, ...script].map(costing))
  const seen = { ran: [], billed: 0, paid: 0, events: [] }
  const run = (request, progress) =>
    Effect.suspend(
      () => (seen.ran.push(request.arguments), work?.run?.(request, progress) ?? Effect.succeed({ text: "4111" })),
    )
  const input = {
    model: "scripted",
    tools: [plainTool("lead"), { ...plainTool("work"), ...work, run }],
    onCharge: () => Effect.sync(() => seen.billed++),
    onEvent: (event) => Effect.sync(() => seen.events.push(event)),
    ...options,
  }
  const paid = ({ cost }) => (seen.paid += (cost?.nanoAiu ?? 0) / 1e9)
  const outcome = yield* Effect.catch(way.run(input, { model, paid }), Effect.succeed)
  paid(outcome)
  return { ...seen, outcome }
})
