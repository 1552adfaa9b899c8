import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import { randomUUID } from "node:crypto"
import type { ModelInput } from "../../domain/turn/Attempt.ts"
import type { Charge } from "../../domain/turn/Charge.ts"
import { layer as memoryTranscript } from "../../layers/MemoryTranscript.ts"
import { tool } from "../../library/tool.ts"
import { attempt } from "../../program.ts"
import { Auth } from "../../services/Auth.ts"
import { Sessions } from "../../services/Sessions.ts"
import { ledgerFor } from "../meter/record.ts"
import * as words from "../meter/words.ts"
import { inMemory } from "../transcript/incognito.ts"
import { type Check, fail, pass } from "./Check.ts"

export const reportThis = "Paste this report into a bug report."

export const inTwoMinutes = <A, E, R>(turn: Effect.Effect<A, E, R>): Effect.Effect<A, E | Error, R> =>
  Effect.timeoutOrElse(turn, {
    duration: "2 minutes",
    orElse: () => Effect.fail(new Error("no answer in two minutes")),
  })

const costCheck = (charges: ReadonlyArray<Charge>): Check => {
  const bills = charges.flatMap(({ billed }) => billed ?? [])
  if (bills.length < charges.length || !bills[0]) {
    return fail("cost", `GitHub gave a figure for ${bills.length} of ${charges.length} calls`, reportThis)
  }
  const sum = bills.reduce((total, { amount }) => total + amount, 0)
  const headers = charges.every(({ quota }) => quota) ? "with" : "without"
  const calls = words.counted(bills.length, "call")
  return pass("cost", `${words.amount(sum, bills[0].unit)} in ${calls}, ${headers} the quota in each reply`)
}

/** A turn with a tool call, and a second on a rebuilt session, which must still know the tool's result. */
export const tryTurn = Effect.fnUntraced(
  function* (account: ModelInput) {
    const [conversation, word] = [`doctor:${randomUUID()}`, randomUUID().slice(0, 8)]
    const inLedger = (yield* ledgerFor(account, {}))("doctor")
    const sessions = yield* Sessions
    const charges: Array<Charge> = []
    let isQuoted = false

    const say = (prompt: string) =>
      attempt({
        ...account,
        conversation,
        prompt,
        instructions: "You help to test a connection. Do as you are asked, and be brief.",
        tools: [
          tool({
            name: "word",
            description: "Gives the test's word.",
            parameters: Schema.Struct({}),
            handler: () => Effect.succeed(word),
          }),
        ],
        maxSteps: 4,
        onCharge: (charge) => (charges.push(charge), inLedger(charge)),
      }).pipe(
        Effect.provideService(Sessions, {
          ...sessions,
          hold: (request) =>
            Effect.tap(sessions.hold(request), (held) => Effect.sync(() => (isQuoted = held.unknown.length > 0))),
        }),
        inTwoMinutes,
        Effect.flatMap((result) =>
          result.text.includes(word)
            ? Effect.succeed(result)
            : Effect.fail(new Error("the reply lacks the tool's result")),
        ),
        Effect.result,
      )

    const first = yield* say("Call the tool word, and reply with what it gives.")
    if (Result.isFailure(first)) return [fail("turn", first.failure.message, reportThis)]
    const turn = pass("turn", `${first.success.model} called a tool, and answered`)

    const { home } = yield* (yield* Auth).resolve(account)
    yield* sessions.forget({ id: conversation, home })
    const second = yield* say("Reply with that word again, and call no tool.")
    const rebuild = Result.match(second, {
      onFailure: ({ message }) => fail("rebuild", message, reportThis),
      onSuccess: ({ usage }) =>
        isQuoted
          ? fail("rebuild", "the runtime did not take the history as messages", reportThis)
          : pass(
              "rebuild",
              `a new session knew the first turn, with ${words.counted(usage.cacheRead, "token")} from cache`,
            ),
    })
    return [turn, rebuild, costCheck(charges)]
  },
  inMemory,
  Effect.provide(memoryTranscript),
)
