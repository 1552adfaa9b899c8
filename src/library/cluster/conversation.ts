import * as Entity from "@effect/cluster/Entity"
import { MessageStorage } from "@effect/cluster/MessageStorage"
import { Sharding } from "@effect/cluster/Sharding"
import type { Snowflake } from "@effect/cluster/Snowflake"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as FiberId from "effect/FiberId"
import * as Schedule from "effect/Schedule"
import { lastTurnOf, newestOf } from "../../attempt/stored.ts"
import type { Steer } from "../../domain/Attempt.ts"
import { digest } from "../../domain/digest.ts"
import type { TurnResult } from "../../domain/TurnEvent.ts"
import type { ConversationError } from "../errors.ts"
import { type Feed, makeFeed } from "./Feed.ts"
import { followMillis, type Place, type SteerInput, type TurnRequest, TurnStopped } from "./protocol.ts"
import { type HostedAgent, takeTurn } from "./turn.ts"

/** A turn that is running, or waits for earlier ones. */
interface Job {
  /** The same for two requests that ask for the same. */
  readonly key: string
  readonly turnId: string | undefined
  readonly feed: Feed
  readonly stop: Deferred.Deferred<never, TurnStopped>
  /** An interruption says that the turn was handed over. */
  readonly outcome: Deferred.Deferred<TurnResult, ConversationError | TurnStopped>
  /** Completes once the outcome can no longer be lost, and the next turn may start. */
  readonly left: Deferred.Deferred<void>
  /** It has no outcome yet. */
  isOpen: boolean
  steer: Steer | undefined
}

const deferred = <A, E = never>() => Deferred.unsafeMake<A, E>(FiberId.none)

/** A caller that is behind by more than this gets the rest of a turn from the transcript. */
const keepFeedFor = "10 seconds"

/** One conversation on the runner that has it now. Its turns run one at a time, in the order in which they were stored. */
export const openConversation = Effect.fnUntraced(function* <R>(agent: HostedAgent<R>) {
  const [sharding, storage, { shardId }] = [yield* Sharding, yield* MessageStorage, yield* Entity.CurrentAddress]
  const scope = yield* Effect.scope
  const later = <A, E>(work: Effect.Effect<A, E>) => Effect.forkIn(Effect.interruptible(work), scope)
  const jobs = new Set<Job>()
  const feeds = new Map<string, Feed>()
  const openAsks = new Set<string>()

  let changed = deferred<void>()
  const onChange = () => {
    const waiting = changed
    changed = deferred()
    Deferred.unsafeDone(waiting, Exit.void)
  }
  const until = <A>(find: () => A | undefined): Effect.Effect<A> =>
    Effect.suspend(() => {
      const found = find()
      return found === undefined ? Effect.zipRight(changed, until(find)) : Effect.succeed(found)
    })

  /** The cluster does not tell an entity that its runner is stopping, or that its shard is to move, so this looks. */
  const handOver = (isReady: () => boolean) =>
    Effect.sleep("100 millis").pipe(
      Effect.repeat({ until: () => !sharding.hasShardId(shardId) && isReady() }),
      Effect.zipRight(Effect.interrupt),
    )

  /** Until then, the next runner would be given the request again, and would go on with a turn that had failed or was stopped. */
  const answerIsStored = (request: Snowflake) =>
    storage.repliesForUnfiltered([request]).pipe(
      Effect.filterOrFail((replies) => replies.length > 0),
      Effect.retry(
        Schedule.exponential("5 millis").pipe(Schedule.union(Schedule.spaced("1 second")), Schedule.upTo("1 minute")),
      ),
      Effect.ignore,
    )

  const work = (job: Job, earlier: ReadonlyArray<Job>, input: TurnRequest, request: Snowflake) => {
    const onStart = (steer: Steer) => ((job.steer = steer), onChange())
    const leave = Effect.suspend(() => (jobs.delete(job), Deferred.succeed(job.left, undefined)))
    return Effect.forEach(earlier, ({ left }) => left).pipe(
      Effect.zipRight(
        Effect.suspend(() =>
          sharding.hasShardId(shardId) ? takeTurn(agent, { input, feed: job.feed, onStart }) : Effect.never,
        ),
      ),
      // A tool that is cut off has no result, so a running one gets until the cluster's `entityTerminationTimeout`.
      Effect.raceFirst(
        Effect.raceFirst(
          job.stop,
          handOver(() => !job.feed.toolIsRunning()),
        ),
      ),
      Effect.onExit((exit) =>
        Effect.gen(function* () {
          job.isOpen = false
          yield* Deferred.done(job.outcome, exit)
          yield* Exit.isSuccess(exit) || Exit.isInterrupted(exit)
            ? leave
            : later(Effect.zipRight(answerIsStored(request), leave))
          onChange()
        }),
      ),
    )
  }

  /** The cluster calls handlers in order, but runs their Effects at once. So `handle` takes its place before it gives one. */
  const answering = <A, E, Needs>(ask: string, handle: () => Effect.Effect<A, E, Needs>) => {
    if (!sharding.hasShardId(shardId)) return handOver(() => true)
    openAsks.add(ask)
    return Effect.ensuring(
      handle(),
      Effect.sync(() => openAsks.delete(ask)),
    )
  }

  const run = (ask: string, input: TurnRequest, request: Snowflake) => {
    const decisions = "decisions" in input ? input.decisions : undefined
    const [key, earlier] = [digest(input.turnId, decisions), [...jobs]]
    const same = earlier.find((job) => job.key === key && job.isOpen)
    const job: Job = same ?? {
      key,
      turnId: input.turnId,
      feed: makeFeed(decisions, onChange),
      stop: deferred(),
      outcome: deferred(),
      left: deferred(),
      isOpen: true,
      steer: undefined,
    }
    jobs.add(job)
    feeds.set(ask, job.feed)
    const forget = Effect.sync(() => feeds.get(ask) === job.feed && feeds.delete(ask))
    return (same ? same.outcome : work(job, earlier, input, request)).pipe(
      Effect.ensuring(later(Effect.delay(forget, keepFeedFor))),
    )
  }

  const stop = (turnId: string | undefined) => {
    const named = [...jobs].filter((job) => turnId === undefined || job.turnId === turnId)
    const stopped = (job: Job) =>
      Effect.zipLeft(
        Effect.match(job.outcome, { onSuccess: () => false, onFailure: ({ _tag }) => _tag === "TurnStopped" }),
        job.left,
      ).pipe(Effect.catchAllDefect(() => Effect.succeed(false)))
    // The last one first, since it would otherwise start when the one before it ends.
    for (const job of named.toReversed()) Deferred.unsafeDone(job.stop, Exit.fail(new TurnStopped()))
    return Effect.map(Effect.forEach(named, stopped), (each) => each.includes(true))
  }

  /** A runner may have died between the model's getting the message and the answer's being stored. */
  const wasSteered = ({ conversation: id, steerId }: typeof SteerInput.Type) => {
    const conversation = { id, home: agent.copilotHome }
    return Effect.flatMap(newestOf(conversation), (newest) => lastTurnOf(conversation, newest)).pipe(
      Effect.map((turn) => turn.some(({ row }) => row.role === "user" && row.steerId === steerId)),
      Effect.orElseSucceed(() => false),
    )
  }

  const steer = (ask: string, input: typeof SteerInput.Type) => {
    const job = [...jobs].find(({ isOpen }) => isOpen)
    const { text, images, steerId = ask } = input
    return Effect.gen(function* () {
      // A run that ends first may be followed by another.
      for (let tried: Steer | undefined; job;) {
        const next = yield* until(() => (job.isOpen ? (job.steer === tried ? undefined : job.steer) : false))
        if (!next) break
        if (job.feed.hasSteered(steerId) || (yield* next({ text, images, steerId }))) return true
        tried = next
      }
      if (job && Exit.isInterrupted(yield* Effect.exit(job.outcome))) return yield* handOver(() => true)
      return yield* wasSteered({ ...input, steerId })
    })
  }

  const follow = (ask: string, place: Place, wait: boolean) => {
    const page = () => feeds.get(ask)?.after(place) ?? { run: place.run, events: [] }
    const news = until(() => (page().events.length > 0 ? true : undefined))
    return Effect.map(wait ? Effect.timeoutOption(news, followMillis) : Effect.void, page)
  }

  return { answering, run, stop, steer, follow, has: (ask: string) => Effect.sync(() => openAsks.has(ask)) }
})
