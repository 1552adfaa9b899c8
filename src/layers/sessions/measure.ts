import * as Effect from "effect/Effect"
import { promptLimitOf } from "../../domain/account/Model.ts"
import { bytesOf } from "../../domain/history/Message.ts"
import type { UserRow } from "../../domain/history/Row.ts"
import type { Tokens } from "../../services/CopilotSdk.ts"
import type { SessionRequest, TurnRequest } from "../../services/Sessions.ts"
import { unlessStalled } from "../../waits/timeLimit.ts"
import { bytesPerToken } from "./gauge.ts"
import { type LiveSession, openSession } from "./LiveSession.ts"

/** In tokens of a whole request. */
export interface Marks {
  readonly limit: number
  /** Past this, a summary is made in the background. */
  readonly background: number
  /** Past this, the request waits for one. */
  readonly blocking: number
}

export const marksOf = ({ setup, conversation }: SessionRequest): Marks => {
  const limit = promptLimitOf(setup, setup.contextTier, conversation.known().chosen)
  const {
    enabled = true,
    backgroundCompactionThreshold = 0.8,
    bufferExhaustionThreshold = 0.95,
  } = setup.infiniteSessions ?? {}
  const blocking = limit * Math.min(1, bufferExhaustionThreshold)
  return { limit, blocking, background: enabled ? Math.min(blocking, limit * backgroundCompactionThreshold) : blocking }
}

/** A model may count half as many tokens again as the runtime does. */
export const isNear = ({ limit }: Marks, tokens: number): boolean => tokens > 0.6 * limit

/** The tokens of a session's next request. */
export interface Size extends Tokens {
  /** What is still to join the history: a prompt, or the results of tools. */
  readonly coming: number
  readonly total: number
}

/** The size past which the history must shrink. Where no summary could bring a request under the mark, that is the limit. */
export const ceilingOf = ({ blocking, limit }: Marks, { fixed, coming }: Size): number =>
  fixed + coming < blocking * 0.9 ? blocking : limit

/** A summary would be made on every turn if the instructions and tools alone came near the mark. */
export const wantsBackgroundSummary = ({ background, blocking }: Marks, { fixed, total }: Size): boolean =>
  background < blocking && total > background && fixed < background * 0.9

export const tokensOf = (live: LiveSession) =>
  (live.missed.length === 0 ? live.sdk.tokens : Effect.succeed(undefined)).pipe(
    Effect.catchTag("SdkRefused", () => Effect.succeed(undefined)),
    unlessStalled,
    Effect.map((tokens) => tokens ?? live.gauge.estimate()),
  )

/** The runtime counts only what a session holds, so messages are counted in one of their own. */
const countAlone = (request: SessionRequest, messages: ReadonlyArray<UserRow>) =>
  openSession({ ...request, setup: { ...request.setup, agent: undefined }, hooks: undefined }, messages).pipe(
    Effect.flatMap(tokensOf),
    Effect.map(({ history }) => history),
    Effect.scoped,
    Effect.orElseSucceed(() => Math.ceil(bytesOf(messages) / bytesPerToken)),
  )

/** The runtime knows nothing of the tail. */
export const withTail = ({ tail }: TurnRequest, messages: ReadonlyArray<UserRow>): ReadonlyArray<UserRow> =>
  tail ? [...messages, { role: "user", text: tail }] : messages

/** Counting takes time, so a size that is surely under `mark` is only an upper bound. */
export const measure = Effect.fnUntraced(function* (
  request: TurnRequest,
  live: LiveSession,
  added: ReadonlyArray<UserRow>,
  mark: number,
) {
  const messages = withTail(request, added)
  const atMost = bytesOf(messages)
  const { fixed, history } =
    live.gauge.atMost() + atMost <= mark ? { fixed: 0, history: live.gauge.atMost() } : yield* tokensOf(live)
  const matters = fixed + history + atMost > mark && atMost > mark / 100
  const coming = matters ? yield* countAlone(request, messages) : atMost
  return { fixed, history, coming, total: fixed + history + coming } satisfies Size
})
