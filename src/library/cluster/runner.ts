import type { MessageStorage } from "effect/cluster/MessageStorage"
import type { Sharding } from "effect/cluster/Sharding"
import type { ConfigError } from "effect/Config"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { MigrationError } from "effect/sql/Migrator"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import { join } from "node:path"
import { homeOf } from "../../attempt/account.ts"
import { folderFor } from "../../domain/Identity.ts"
import type { Tool } from "../../domain/Tool.ts"
import type { Copilot } from "../../layers/graph.ts"
import type { Needs } from "../attempt.ts"
import type { AgentOptions, CurrentTurn } from "./Agent.ts"
import { openConversation } from "./conversation.ts"
import { entityOf } from "./protocol.ts"
import { storesOf } from "./stores.ts"

type Services = Copilot | MessageStorage | Sharding | SqlClient
type Failure = ConfigError | MigrationError | SqlError

/** Runs this agent's conversations on this runner. Every runner of a cluster must register the same agents. */
export function agent<R = never, T extends Tool<unknown> = never, AccountR = never>(
  name: string,
  options: AgentOptions<R, T, AccountR>,
): Layer.Layer<never, Failure, Services | Exclude<NoInfer<R | AccountR> | Needs<NoInfer<T>>, CurrentTurn>>
export function agent<R>(
  name: string,
  options: AgentOptions<R, Tool<R>, R>,
): Layer.Layer<never, Failure, Services | Exclude<R, CurrentTurn>> {
  return Layer.unwrap(
    Effect.gen(function* () {
      // Two agents may each have a conversation of the same id, and a process tells those apart by their homes.
      const copilotHome = join(yield* Effect.orDie(homeOf({})), "agents", folderFor(name))
      const services = Context.merge(yield* Effect.context<Copilot | Exclude<R, CurrentTurn>>(), yield* storesOf(name))
      const entity = entityOf(name)
      const handlers = Effect.map(
        openConversation({ ...options, copilotHome }),
        ({ answering, run, steer, stop, follow, has }) =>
          entity.of({
            Run: ({ payload: { ask, input }, requestId }) =>
              answering(ask, () => Effect.provide(run(ask, input, requestId), services)),
            Steer: ({ payload: { ask, input } }) => answering(ask, () => Effect.provide(steer(ask, input), services)),
            Stop: ({ payload: { ask, input } }) => answering(ask, () => stop(input.turnId)),
            Follow: ({ payload: { ask, after, wait } }) => follow(ask, after, wait),
            Has: ({ payload: { ask } }) => has(ask),
          }),
      )
      // By default a stop would wait behind its turn, and a turn that has a defect would be run again without end.
      return entity.toLayer(handlers, { concurrency: "unbounded", disableFatalDefects: true })
    }),
  )
}
