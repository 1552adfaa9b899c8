// A whole cluster in this process.
import { it } from "@effect/vitest"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Latch from "effect/Latch"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import { SqlClient } from "effect/sql/SqlClient"
import * as Stream from "effect/Stream"
import * as Cluster from "../../src/library/cluster.ts"
import { layerInProcess, ScriptedModel } from "../../src/testing/index.ts"
import { waitFor } from "../runtime/world.js"
import { shownBy } from "../support/cluster.js"
import { loggingTo, plainTool, settle } from "../support/core.js"
import { databases } from "./databases.js"

export const c = { conversation: "c" }
export const hang = { text: ["Half"], ending: "hang" }
export const tagsOf = (events) => events.map(({ _tag }) => _tag).filter((tag) => !/ModelCalled|TextDelta/.test(tag))

/** `start` starts the app, or starts it again, on the test's database. */
export const testOn = (database) => (name, body) =>
  it.live(name, () => {
    const log = []
    return Effect.gen(function* () {
      const connect = yield* Effect.promise(databases[database])
      const start = Effect.fnUntraced(function* (
        script,
        agent = {},
        { copilot = layerInProcess, name = "helper", waitSeconds, sharding } = {},
      ) {
        const scope = yield* Effect.acquireRelease(Scope.make(), (made) => Scope.close(made, Exit.void))
        const app = Layer.provideMerge(
          Cluster.agent(name, agent),
          Layer.merge(Cluster.layerSingle({ sharding }), copilot(script)),
        )
        const services = yield* Layer.buildWithScope(Layer.provideMerge(app, connect()), scope)
        const client = yield* Cluster.client(" Helper", { waitSeconds }).pipe(
          Scope.provide(scope),
          Effect.provide(services),
        )
        const texts = Effect.map(client.history(c), ({ entries }) => entries.map(({ row }) => row.text))
        const [model, sql] = [Context.get(services, ScriptedModel), Context.get(services, SqlClient)]
        return { client, model, sql, texts, services, close: Scope.close(scope, Exit.void) }
      })
      yield* Effect.gen(() => body(start, log))
    }).pipe(loggingTo(log))
  })

/** Follows a stream in the background. */
export const watch = Effect.fnUntraced(function* (stream) {
  const events = []
  const fiber = yield* Effect.forkChild(Stream.runForEach(stream, (event) => Effect.sync(() => events.push(event))))
  return { events, fiber, shows: (text) => waitFor(() => shownBy(events).includes(text)) }
})

export const requestsAreRead = (sql, count, tag = "Steer") =>
  waitFor(
    async () =>
      (await Effect.runPromise(sql`SELECT tag FROM cluster_messages WHERE tag = ${tag} AND last_read IS NOT NULL`))
        .length === count,
  ).pipe(Effect.andThen(settle))

/** A tool that waits to be let go. */
export const makeGate = Effect.map(Latch.make(), (latch) => {
  const runs = []
  const tool = plainTool("work", () =>
    Effect.map(Cluster.CurrentTurn, (turn) => runs.push(turn)).pipe(Effect.andThen(latch.await), Effect.as("done")),
  )
  return { tool, runs, entered: waitFor(() => runs.length > 0), open: latch.open }
})
