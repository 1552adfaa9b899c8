import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as FiberSet from "effect/FiberSet"
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { listAgentIds } from "openclaw/plugin-sdk/agent-scope-runtime"
import { quota as lookUp } from "../../attempt/account.ts"
import type { ModelInput } from "../../domain/Attempt.ts"
import { digest } from "../../domain/digest.ts"
import { identityKey } from "../../domain/Identity.ts"
import { messageOf } from "../../domain/messageOf.ts"
import { type Quota, shareUsed } from "../../domain/Quota.ts"
import { Auth } from "../../services/Auth.ts"
import { homeDirOf } from "../account/account.ts"
import { captureHost } from "../host/Host.ts"
import type { HostTurn } from "../turn/HostTurn.ts"
import { withAccountTimeout } from "./accountTimeout.ts"
import { ledgerFolderOf } from "./ledger.ts"
import { routesToOwner } from "./owner.ts"
import * as words from "./words.ts"

/** Highest first. */
const thresholds = [95, 80]

type Turn = Pick<HostTurn, "params" | "plugin">

/** Gives false if no route reached the owner. It runs outside any turn, whose authority would have ended by now. */
const tellOwner = Effect.fnUntraced(function* ({ params }: Turn, text: string) {
  const host = captureHost()
  for (const route of routesToOwner(params)) {
    const told = yield* host
      .call(() => route(text))
      .pipe(
        // The host keeps a slow message in its queue, so a second try would tell the owner twice.
        Effect.timeoutTo({ duration: "30 seconds", onSuccess: (sent) => sent, onTimeout: () => true }),
        Effect.catchAll(({ message }) =>
          Effect.as(Effect.logWarning(`The owner could not be told: ${message}`), false),
        ),
      )
    if (told) return true
  }
  return false
})

/** An empty file stands for each warning that was given. Of two processes, only one can create it. */
const warnOnce = Effect.fnUntraced(function* (turn: Turn, home: string, account: string, quota: Quota) {
  const { allowance, unit, login = account, resetsAt } = quota
  const passed = allowance ? thresholds.filter((percent) => 100 * shareUsed(allowance) + 1e-9 >= percent) : []
  if (!allowance || passed.length === 0) return

  const period = (resetsAt ?? new Date(yield* Clock.currentTimeMillis)).toISOString().slice(0, 7)
  const nameOf = (percent: number) => `warned-${period}-${digest(login, allowance.allowed).slice(0, 16)}-${percent}`
  const { config } = turn.params
  // Several agents may be on one account.
  const homes = [home, ...listAgentIds(config ?? {}).map((agentId) => homeDirOf({ config, agentId }, turn.plugin))]
  const [highest = 0] = passed
  const covering = thresholds.filter((percent) => percent >= highest).map(nameOf)
  if (homes.some((each) => covering.some((name) => existsSync(join(ledgerFolderOf(each), name))))) return

  const marker = join(ledgerFolderOf(home), nameOf(highest))
  const text = [
    `Copilot: ${highest}% of the allowance is used.`,
    `Account: ${words.used(allowance, unit)}`,
    `Left: ${words.left(allowance, unit, resetsAt)}`,
    "To see where it went, run: openclaw copilot usage",
  ].join("\n")
  yield* Effect.acquireUseRelease(
    Effect.try(() => (mkdirSync(ledgerFolderOf(home), { recursive: true }), writeFileSync(marker, "", { flag: "wx" }))),
    () => tellOwner(turn, text),
    // If the owner was not reached, the marker is removed so that the next turn tries again.
    (_, exit) => (exit._tag === "Success" && exit.value ? Effect.void : Effect.sync(() => rmSync(marker))),
  )
})

/** Each lookup starts a runtime, so they are spaced. An account with no allowance is unlikely to get one soon. */
const millisBetweenLookups = ({ allowance }: Quota) => (allowance ? 5000 : 3_600_000)

const make = Effect.gen(function* () {
  const fibers = yield* FiberSet.make()
  const oneAtATime = yield* Effect.makeSemaphore(1)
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
    yield* warnOnce(turn, identity.home, key, quota)
  })

  return {
    /** Checks in the background. `inReply` is the quota that came with the turn's last reply, if one did. */
    afterTurn: (turn: Turn, account: ModelInput, inReply: Quota | undefined) =>
      check(turn, account, inReply).pipe(
        Effect.catchAll((error) => Effect.logDebug(`The allowance was not checked: ${messageOf(error)}`)),
        Effect.interruptible,
        FiberSet.run(fibers),
        Effect.asVoid,
      ),
  }
})

/** Tells the owner, once in a billing period, when 80% and when 95% of the allowance are used. */
export class Warnings extends Effect.Service<Warnings>()("copilot/Warnings", { scoped: make }) {}
