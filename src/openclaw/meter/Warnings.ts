import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import * as Layer from "effect/Layer"
import * as Semaphore from "effect/Semaphore"
import { quota as lookUp } from "../../attempt/account.ts"
import { identityKey } from "../../domain/account/Identity.ts"
import { type Quota, shareUsed } from "../../domain/account/Quota.ts"
import { digest } from "../../domain/digest.ts"
import { messageOf } from "../../domain/failure/messageOf.ts"
import type { ModelInput } from "../../domain/turn/Attempt.ts"
import { Auth } from "../../services/Auth.ts"
import { homeDirOf } from "../account/account.ts"
import { usedUpFix } from "../host/failures.ts"
import { explainGaps, type Gap } from "../host/lookup.ts"
import type { HostTurn } from "../turn/HostTurn.ts"
import { withAccountTimeout } from "./accountTimeout.ts"
import { accountReport } from "./chatReport.ts"
import { type Notice, tellOwnerOnce } from "./owner.ts"

/** Highest first. */
const thresholds = [95, 80]

type Turn = Pick<HostTurn, "params" | "plugin">

const noticeOf = (quota: Quota, account: string, now: Date): Notice | undefined => {
  const { allowance, pool, login = account, resetsAt = now } = quota
  const period = resetsAt.toISOString().slice(0, 7)
  const markerOf = (level: number | "stopped") =>
    `warned-${period}-${digest(login, allowance?.allowed).slice(0, 16)}-${level}`
  const report = (first: string, last: string) => [`Copilot: ${first}`, ...accountReport(quota), last].join("\n")
  if (pool?.mayGoOn === false)
    return { marker: markerOf("stopped"), text: report("this seat cannot go on.", usedUpFix(quota)) }

  const passed = allowance && thresholds.find((percent) => 100 * shareUsed(allowance) + 1e-9 >= percent)
  if (!passed) return undefined
  return {
    marker: markerOf(passed),
    covered: thresholds.filter((percent) => percent > passed).map(markerOf),
    text: report(`${passed}% of the allowance is used.`, "To see where it went, run: openclaw copilot usage"),
  }
}

/** Each lookup starts a runtime, so they are spaced. An account with no allowance is unlikely to get one soon. */
const millisBetweenLookups = ({ allowance }: Quota) => (allowance ? 5000 : 3_600_000)

const make = Effect.gen(function* () {
  const fibers = yield* FiberSet.make()
  const oneAtATime = yield* Semaphore.make(1)
  const latest = new Map<string, { readonly at: number; readonly quota: Quota }>()

  /** The quota, from a lookup that began after `since`. */
  const quotaAfter = Effect.fnUntraced(function* (account: ModelInput, key: string, since: number) {
    const last = latest.get(key)
    const wait = last ? last.at + millisBetweenLookups(last.quota) - (yield* Clock.currentTimeMillis) : 0
    if (last && (last.at > since || (wait > 0 && !last.quota.allowance))) return last.quota
    yield* Effect.sleep(Math.max(0, wait))
    const at = yield* Clock.currentTimeMillis
    const quota = yield* withAccountTimeout(lookUp(account))
    latest.set(key, { at, quota })
    return quota
  }, oneAtATime.withPermits(1))

  const check = Effect.fnUntraced(function* (turn: Turn, account: ModelInput, inReply: Quota | undefined) {
    const identity = yield* (yield* Auth).resolve(account)
    const key = identityKey(identity)
    const quota = inReply ?? (yield* quotaAfter(account, key, yield* Clock.currentTimeMillis))
    const notice = noticeOf(quota, key, new Date(yield* Clock.currentTimeMillis))
    if (notice) yield* tellOwnerOnce(turn, identity.home, notice)
  })

  const inBackground = <R>(warning: Effect.Effect<void, unknown, R>) =>
    warning.pipe(
      Effect.catch((error) => Effect.logDebug(`The owner was not warned: ${messageOf(error)}`)),
      FiberSet.run(fibers),
      Effect.asVoid,
    )

  let gapsLogged = false

  return {
    /** `known` is the quota that came with the turn's last reply, or was read after its refusal. */
    afterTurn: (turn: Turn, account: ModelInput, known: Quota | undefined) => inBackground(check(turn, account, known)),

    ofGaps: Effect.fnUntraced(function* (turn: Turn, gaps: ReadonlyArray<Gap>) {
      const text = explainGaps(gaps)
      if (!gapsLogged) yield* Effect.logWarning(text)
      gapsLogged = true
      const notice = { text: `Copilot: ${text}`, marker: `warned-host-${digest(gaps).slice(0, 16)}` }
      yield* inBackground(tellOwnerOnce(turn, homeDirOf(turn.params, turn.plugin), notice))
    }),
  }
})

/**
 * Tells the owner, once in a billing period, when 80% and when 95% of the allowance are used, and when a seat's pool is
 * empty. It also tells them, once, what the host lacks.
 */
export class Warnings extends Context.Service<Warnings, Effect.Success<typeof make>>()("copilot/Warnings") {
  static readonly layer = Layer.effect(Warnings, make)
}
