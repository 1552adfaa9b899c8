import { RunnerStorage } from "effect/cluster/RunnerStorage"
import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { hash } from "node:crypto"
import { invalidSetting } from "../../layers/Settings.ts"
import { inRealTime } from "../../waits/timeLimit.ts"
import { type Key, takesKey } from "./sockets.ts"

const variable = "COPILOT_EFFECT_CLUSTER_SECRET"

/** Whoever has seen one handshake can try guesses against it. */
const leastCharacters = 16

const missing =
  `Give every runner and client the same secret of at least ${leastCharacters} characters: as a Redacted in the option ` +
  `secret, or in ${variable}. To make one, run: openssl rand -hex 32`

const wrong = "The cluster's runners have refused this node's secret. Give every runner and client the same one."

export const keyFrom = Effect.fnUntraced(function* (given: Redacted.Redacted | undefined) {
  const secret = given ?? (yield* Config.withDefault(Config.Redacted(variable), undefined))
  const value = Redacted.isRedacted(secret) && Redacted.value(secret)
  if (typeof value !== "string" || value.trim().length < leastCharacters)
    return yield* Effect.fail(invalidSetting(missing))
  return Redacted.make(hash("sha256", value.trim(), "buffer"))
})

/** A node with a wrong secret would otherwise seem to work, slowly and with no events, through the database alone. */
export const checkKey = Effect.fnUntraced(function* (key: Key) {
  const runners = yield* Effect.orElseSucceed((yield* RunnerStorage).getRunners, () => [])
  const answers = yield* Effect.forEach(runners, ([{ address }]) => takesKey(address, key), { concurrency: 16 })
  if (answers.includes(false) && !answers.includes(true)) yield* Effect.fail(invalidSetting(wrong))
}, inRealTime)
