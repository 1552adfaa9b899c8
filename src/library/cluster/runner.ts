import * as MessageRetention from "effect/cluster/MessageRetention"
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
import { folderFor } from "../../domain/account/Identity.ts"
import type { Tool } from "../../domain/turn/Tool.ts"
import type { Copilot } from "../../layers/graph.ts"
import { invalidSetting } from "../../layers/Settings.ts"
import type { Needs } from "../attempt.ts"
import type { AgentOptions, CurrentTurn, HostedAgent } from "./Agent.ts"
import { openConversation } from "./conversation.ts"
import { entityOf } from "./protocol.ts"
import { storesOf } from "./stores.ts"

type Services = Copilot | MessageStorage | Sharding | SqlClient
type Failure = ConfigError | MigrationError | SqlError

/** Runs this agent's conversations on this runner. Every runner of a cluster must register the same agents. */
export function agent<
  R = never,
  T extends Tool<unknown> = never,
  AccountR = never,
  ChargeR = R,
  TokenR = R,
  AllowR = never,
>(
  name: string,
  options: AgentOptions<R, T, AccountR, ChargeR, TokenR, AllowR>,
): Layer.Layer<
  never,
  Failure,
  Services | NoInfer<Exclude<R | AccountR | ChargeR | TokenR | AllowR | Needs<T>, CurrentTurn>>
>
export function agent<R>(
  name: string,
  options: Omit<HostedAgent<R>, "name" | "copilotHome">,
): Layer.Layer<never, Failure, Services | Exclude<R, CurrentTurn>> {
  return Layer.unwrap(
    Effect.gen(function* () {
      const { retentionSeconds = 86_400 } = options
      if (!(retentionSeconds >= 1))
        return yield* Effect.fail(invalidSetting(`retentionSeconds must be 1 or more, not ${retentionSeconds}.`))
      // Two agents may each have a conversation of the same id, and a process tells those apart by their homes.
      const copilotHome = join(yield* Effect.orDie(homeOf({})), "agents", folderFor(name))
      const services = Context.merge(yield* Effect.context<Copilot | Exclude<R, CurrentTurn>>(), yield* storesOf(name))
      const entity = entityOf(name)
      const handlers = Effect.map(
        openConversation({ ...options, name, copilotHome }),
        ({ answering, run, join: joinTurn, steer, stop, follow, has }) =>
          entity.of({
            Run: ({ payload: { ask, input }, requestId }) =>
              answering(ask, () => Effect.provide(run(ask, input, requestId), services)),
            Join: ({ payload: { ask, input } }) => answering(ask, () => Effect.provide(joinTurn(ask, input), services)),
            Steer: ({ payload: { ask, input } }) => answering(ask, () => Effect.provide(steer(ask, input), services)),
            Stop: ({ payload: { ask, input } }) => answering(ask, () => Effect.provide(stop(input), services)),
            Follow: ({ payload: { ask, after, wait } }) => follow(ask, after, wait),
            Has: ({ payload: { ask } }) => has(ask),
          }),
      )
      // By default a stop would wait behind its turn, and a turn that has a defect would be run again without end.
      const turns = entity.toLayer(handlers, { concurrency: "unbounded", disableFatalDefects: true })
      if (retentionSeconds === Infinity) return turns
      const [retention, interval] = [retentionSeconds * 1000, Math.min(60, retentionSeconds) * 1000]
      return Layer.merge(turns, MessageRetention.make({ entity, retention, interval }))
    }),
  )
}
