import * as Cause from "effect/Cause"
import { Abandon } from "effect/cluster/ClusterSchema"
import * as Entity from "effect/cluster/Entity"
import { MessageStorage } from "effect/cluster/MessageStorage"
import { Sharding } from "effect/cluster/Sharding"
import type { Snowflake } from "effect/cluster/Snowflake"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Schedule from "effect/Schedule"
import { isDeepStrictEqual } from "node:util"
import { lastTurnOf, newestOf, resultOf } from "../../conversation/read.ts"
import { RequestRefused } from "../../domain/failure/refusals.ts"
import { TurnStopped } from "../errors.ts"
import { checkAccess, isSameUser, mayAccess, notAllowed, turnOf } from "./access.ts"
import type { Access, HostedAgent } from "./Agent.ts"
import type { FeedReader } from "./Feed.ts"
import { type Job, makeJob, makeWatch } from "./Job.ts"
import {
  type FollowInput,
  followMillis,
  type Offset,
  type SteerInput,
  type StopInput,
  type TurnRequest,
} from "./protocol.ts"
import { takeTurn } from "./turn.ts"

/** A caller that is behind by more than this gets the rest of a turn from the transcript. */
const keepFeedFor = "10 seconds"

const forAMinute = Schedule.min([Schedule.exponential("5 millis"), Schedule.spaced("1 second")]).pipe(
  Schedule.upTo({ duration: "1 minute" }),
)

/** After a plain interruption, the cluster would give the request to the same runner again. */
const abandon = Effect.failCause(Cause.annotate(Cause.interrupt(), Abandon.annotation))

const asksTheSame = (a: TurnRequest, b: TurnRequest) =>
  a.turnId === b.turnId && isSameUser(a.user, b.user) && isDeepStrictEqual(a.decisions, b.decisions)

/** One conversation on the runner that has it now. Its turns run one at a time, in the order they were stored. */
export const openConversation = Effect.fnUntraced(function* <R>(agent: HostedAgent<R>) {
  const [sharding, storage, { shardId }] = [yield* Sharding, yield* MessageStorage, yield* Entity.CurrentAddress]
  const scope = yield* Effect.scope
  const inBackground = <A, E>(work: Effect.Effect<A, E>) => Effect.forkIn(work, scope)
  const watch = makeWatch()
  const jobs = new Set<Job>()
  /** The jobs that are open or have just ended, oldest first. */
  const recent = new Set<Job>()
  const feeds = new Map<string, FeedReader>()
  const openAsks = new Set<string>()

  /**
   * Interrupts itself once this runner has lost the shard, which leaves the request stored for the next runner. It
   * polls, because the cluster does not tell an entity that its runner is stopping or that its shard is to move.
   */
  const handOver = (isReady = () => true) =>
    Effect.sleep("100 millis").pipe(
      Effect.repeat({ until: () => !sharding.hasShardId(shardId) && isReady() }),
      Effect.andThen(abandon),
    )

  /**
   * The cluster calls handlers in order, but runs their Effects concurrently. So `handle` must take its place in line
   * when it is called, and not when its Effect runs.
   */
  const answering = <A, E, Needs>(ask: string, handle: () => Effect.Effect<A, E, Needs>) => {
    if (!sharding.hasShardId(shardId)) return handOver()
    openAsks.add(ask)
    return Effect.ensuring(
      handle(),
      Effect.sync(() => openAsks.delete(ask)),
    )
  }

  /**
   * Takes a job out of the line. A failed job stays until the cluster has stored its failure, because until then the
   * next runner would be given the request again, and would go on with its turn.
   */
  const settle = (job: Job, request: Snowflake, exit: Exit.Exit<unknown, unknown>) => {
    const leaveLine = Effect.suspend(() => (jobs.delete(job), Deferred.succeed(job.settled, undefined)))
    if (Exit.isSuccess(exit) || Exit.hasInterrupts(exit)) return Effect.asVoid(leaveLine)
    return storage.repliesForUnfiltered([request]).pipe(
      Effect.filterOrFail((replies) => replies.length > 0),
      Effect.retry(forAMinute),
      Effect.ignore,
      Effect.andThen(leaveLine),
      inBackground,
      Effect.asVoid,
    )
  }

  const work = (job: Job, earlier: ReadonlyArray<Job>, request: Snowflake) =>
    Effect.forEach(earlier, ({ settled }) => Deferred.await(settled)).pipe(
      Effect.flatMap(() => (sharding.hasShardId(shardId) ? takeTurn(agent, job) : handOver())),
      Effect.raceFirst(job.stopping),
      // A tool that is cut off has no result, so a running one gets until the cluster's `entityTerminationTimeout`.
      Effect.raceFirst(handOver(() => !job.feed.toolIsRunning())),
      Effect.onExit((exit) => (job.end(exit), settle(job, request, exit))),
    )

  const soon = (forget: () => void) => inBackground(Effect.delay(Effect.sync(forget), keepFeedFor))

  /** Lets the caller of `ask` pull the events, from now until a while after `outcome`. */
  const feeding = <A, E, Needs>(ask: string, feed: FeedReader, outcome: Effect.Effect<A, E, Needs>) => {
    feeds.set(ask, feed)
    return Effect.ensuring(
      outcome,
      soon(() => feeds.get(ask) === feed && feeds.delete(ask)),
    )
  }

  const run = (ask: string, input: TurnRequest, request: Snowflake) => {
    const earlier = [...jobs]
    const same = earlier.find((job) => job.isOpen() && asksTheSame(job.input, input))
    if (same) return feeding(ask, same.feed.asked, same.outcome)
    const job = makeJob(input, watch)
    for (const set of [jobs, recent]) set.add(job)
    return feeding(
      ask,
      job.feed.asked,
      Effect.ensuring(
        work(job, earlier, request),
        soon(() => recent.delete(job)),
      ),
    )
  }

  /** A prompt's job does nothing unless the turn is its caller's, so that caller needs no lookup. */
  const isOwn = ({ input }: Job, user: string | undefined) => !input.decisions && isSameUser(input.user, user)

  const mayActOn = (job: Job, action: Access["action"], user: string | undefined) =>
    isOwn(job, user)
      ? Effect.succeed(true)
      : Effect.flatMap(turnOf(agent, job.input), (turn) => mayAccess(agent, { action, user, turn }))

  const join = (ask: string, { conversation, turnId, user }: typeof FollowInput.Type) => {
    const ofTurn = [...recent].filter(({ input }) => input.turnId === turnId)
    // Until a prompt is stored, several users may have asked for this id. So each job is checked when its time has come.
    const outcomeOf = Effect.fnUntraced(function* (job: Job) {
      const turn = yield* turnOf(agent, job.input)
      yield* checkAccess(agent, { action: "follow", user, turn })
      if (!job.input.decisions && !isSameUser(job.input.user, turn.user)) return undefined
      // A request that was refused says nothing of the turn.
      return yield* Effect.catchTag(feeding(ask, job.feed.whole, job.outcome), "RequestRefused", () => Effect.undefined)
    })
    return Effect.gen(function* () {
      for (const job of ofTurn.filter(({ isOpen }) => isOpen())) {
        const result = yield* outcomeOf(job)
        if (result) return result
      }
      const stored = yield* resultOf({ id: conversation, home: agent.copilotHome }, turnId)
      yield* checkAccess(agent, { action: "follow", user, turn: yield* turnOf(agent, { conversation, turnId, user }) })
      if (typeof stored === "object") return stored
      // It may have failed just before its follower came. If its rows have been deleted since, so is its error.
      for (const job of ofTurn.toReversed()) if (stored === "unfinished" || !job.hasBegun()) yield* outcomeOf(job)
      if (stored === "unfinished") return yield* new TurnStopped()
      const message = "The conversation has no such turn. Check the ids."
      return yield* new RequestRefused({ reason: "no-such-entry", message })
    })
  }

  const wasStopped = (job: Job) =>
    job.outcome.pipe(
      Effect.match({ onSuccess: () => false, onFailure: ({ _tag }) => _tag === "TurnStopped" }),
      Effect.catchDefect(() => Effect.succeed(false)),
      Effect.tap(Deferred.await(job.settled)),
    )

  /** It stops those of the turns that the user may, and is refused if there are only others. */
  const stop = ({ turnId, user }: typeof StopInput.Type) => {
    const named = [...jobs].filter(({ input }) => turnId === undefined || input.turnId === turnId)
    // At once, so that after a takeover the turn does not go on meanwhile.
    for (const job of named) if (isOwn(job, user)) job.stop()
    return Effect.gen(function* () {
      const allowed = yield* Effect.filter(named, (job) => mayActOn(job, "stop", user))
      if (allowed.length === 0 && named.some(({ isOpen }) => isOpen())) return yield* notAllowed("stop")
      for (const job of allowed) job.stop()
      return (yield* Effect.forEach(allowed, wasStopped)).includes(true)
    })
  }

  /** A runner may have died after the model got the message, and before the answer was stored. */
  const wasSteered = (id: string, steerId: string) => {
    const conversation = { id, home: agent.copilotHome }
    return Effect.flatMap(newestOf(conversation), (newest) => lastTurnOf(conversation, newest)).pipe(
      Effect.map((turn) => turn.some(({ row }) => row.role === "user" && row.steerId === steerId)),
      Effect.orElseSucceed(() => false),
    )
  }

  const steer = (ask: string, { conversation, user, text, images, steerId = ask }: typeof SteerInput.Type) => {
    const job = [...jobs].find(({ isOpen }) => isOpen())
    return Effect.gen(function* () {
      if (job && !(yield* mayActOn(job, "steer", user))) return yield* notAllowed("steer")
      if (job && (yield* job.steer({ text, images, steerId }))) return true
      if (job && Exit.hasInterrupts(yield* Effect.exit(job.outcome))) return yield* handOver()
      return yield* wasSteered(conversation, steerId)
    })
  }

  const follow = (ask: string, offset: Offset, wait: boolean) => {
    const batch = () => feeds.get(ask)?.after(offset) ?? { run: offset.run, events: [] }
    // The first event wakes this fiber at once. It yields, so that those of the same moment are in the same batch.
    const news = Effect.andThen(
      watch.until(() => feeds.get(ask)?.hasEventsAfter(offset) ?? false),
      Effect.yieldNow,
    )
    return Effect.map(wait ? Effect.timeoutOption(news, followMillis) : Effect.void, batch)
  }

  return { answering, run, join, stop, steer, follow, has: (ask: string) => Effect.sync(() => openAsks.has(ask)) }
})
