import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Option from "effect/Option"
import * as Stream from "effect/Stream"
import { makeRelay } from "../../domain/turn/joinRuns.ts"
import type { TurnEvent, TurnResult } from "../../domain/turn/TurnEvent.ts"
import type { Offset } from "./protocol.ts"

interface Batch {
  readonly run: string
  readonly events: ReadonlyArray<TurnEvent>
}

/** Where a caller hears of a turn. */
interface Sources<E> {
  /** The durable result. */
  readonly answer: Effect.Effect<TurnResult, E>
  /** From the memory of whichever runner has the turn. Undefined if none answers. */
  readonly pull: (after: Offset, wait: boolean) => Effect.Effect<Batch | undefined>
  /** From the transcript. */
  readonly stored: Effect.Effect<ReadonlyArray<TurnEvent>, unknown>
}

const endsTurn = (events: ReadonlyArray<TurnEvent>) => events.at(-1)?._tag === "Finished"

/** A turn's events as one stream, however many runners it takes. */
export const followTurn = <E>(open: Effect.Effect<Sources<E>, E>): Stream.Stream<TurnEvent, E> =>
  Stream.unwrap(
    Effect.gen(function* () {
      const { answer, pull, stored } = yield* open
      const answering = yield* Effect.forkScoped(Effect.exit(answer))
      const relay = makeRelay()
      let offset: Offset = { run: "", count: 0 }

      const pass = (batch: Batch | undefined) => {
        if (!batch) return []
        if (batch.run !== offset.run) relay.startRun()
        offset = { run: batch.run, count: (batch.run === offset.run ? offset.count : 0) + batch.events.length }
        return batch.events.flatMap(relay.pass)
      }

      /** Gives the events that were missing when the answer came. If the runner is gone, the transcript has them. */
      const remainingEvents = Effect.fnUntraced(function* (outcome: Exit.Exit<TurnResult, E>) {
        const events = pass(yield* pull(offset, false))
        if (endsTurn(events)) return Stream.fromIterable(events)
        if (Exit.isFailure(outcome)) return Stream.concat(Stream.fromIterable(events), Stream.failCause(outcome.cause))
        const rows = yield* Effect.orElseSucceed(stored, () => [])
        const finished: TurnEvent = { _tag: "Finished", result: outcome.value }
        return Stream.fromIterable([...events, ...pass({ run: "transcript", events: [...rows, finished] })])
      })

      let outcome: Exit.Exit<TurnResult, E> | undefined
      const answered = Effect.map(Fiber.join(answering), (exit) => void (outcome = exit))
      let hasFinished = false
      const live = Stream.paginate(undefined, () =>
        Effect.map(Effect.raceFirst(answered, pull(offset, true)), (batch) => {
          const events = pass(batch ?? undefined)
          hasFinished = endsTurn(events)
          return [events, hasFinished || outcome ? Option.none() : Option.some(undefined)] as const
        }),
      )
      return Stream.concat(
        live,
        Stream.suspend(() => (outcome && !hasFinished ? Stream.unwrap(remainingEvents(outcome)) : Stream.empty)),
      )
    }),
  )
