import type { MessageStorage } from "@effect/cluster/MessageStorage"
import * as RunnerAddress from "@effect/cluster/RunnerAddress"
import * as RunnerHealth from "@effect/cluster/RunnerHealth"
import * as Runners from "@effect/cluster/Runners"
import * as RunnerStorage from "@effect/cluster/RunnerStorage"
import * as Sharding from "@effect/cluster/Sharding"
import * as ShardingConfig from "@effect/cluster/ShardingConfig"
import * as SocketRunner from "@effect/cluster/SocketRunner"
import * as SqlRunnerStorage from "@effect/cluster/SqlRunnerStorage"
import * as NodeClusterSocket from "@effect/platform-node/NodeClusterSocket"
import type { SocketServerError } from "@effect/platform/SocketServer"
import * as RpcSerialization from "@effect/rpc/RpcSerialization"
import type { SqlClient } from "@effect/sql/SqlClient"
import type { SqlError } from "@effect/sql/SqlError"
import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as ExecutionStrategy from "effect/ExecutionStrategy"
import * as Fiber from "effect/Fiber"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Scope from "effect/Scope"
import { evenIfRaced } from "../../layers/sql/migrations.ts"
import { checkSeconds, defaultClaimSeconds } from "../../layers/sql/stores.ts"
import { layer as messages } from "./messages.ts"

// `@effect/cluster`'s own transport and SQL storage, with the settings that a conversation needs.

/** A member of the cluster. */
export type Node = Sharding.Sharding | MessageStorage | ShardingConfig.ShardingConfig

export interface NodeOptions {
  /** How long a runner may be silent before others take its conversations: 15 by default. Give every node the same. */
  readonly takeoverSeconds?: number | undefined
  /** Replaces any of the cluster's own settings. */
  readonly sharding?: Partial<typeof ShardingConfig.ShardingConfig.Service> | undefined
}

export interface RunnerOptions extends NodeOptions {
  /** Where the other nodes reach this runner. It listens there too. */
  readonly host: string
  readonly port: number
}

const withConfig = <A, E, R>(
  { takeoverSeconds = defaultClaimSeconds, sharding }: NodeOptions,
  runnerAddress: Option.Option<RunnerAddress.RunnerAddress>,
  node: Layer.Layer<A, E, R>,
) =>
  Layer.unwrapEffect(
    Effect.map(checkSeconds("takeoverSeconds", takeoverSeconds), (seconds) => {
      const config: NodeOptions["sharding"] = {
        runnerAddress,
        // An advisory lock lasts as long as its connection, so a frozen runner would keep its shards.
        shardLockDisableAdvisory: true,
        shardLockExpiration: `${seconds} seconds`,
        refreshAssignmentsInterval: "500 millis",
        entityMessagePollInterval: "1 second",
        entityReplyPollInterval: "100 millis",
        ...sharding,
      }
      // Effect builds a layer once for an app, so two nodes in one process would share their parts.
      return node.pipe(Layer.provideMerge(messages), Layer.provideMerge(ShardingConfig.layer(config)), Layer.fresh)
    }),
  )

const runners = Layer.scoped(RunnerStorage.RunnerStorage, evenIfRaced(SqlRunnerStorage.make({})))

/** The cluster can lose track of its connection to a runner that has gone, which would then keep the process from ending. */
const connections = Layer.scoped(
  Runners.RpcClientProtocol,
  Effect.gen(function* () {
    const [connect, layerScope] = [yield* Runners.RpcClientProtocol, yield* Effect.scope]
    return Effect.fnUntraced(function* (address: RunnerAddress.RunnerAddress) {
      const scope = yield* Effect.acquireRelease(Scope.fork(layerScope, ExecutionStrategy.sequential), Scope.close)
      const protocol = yield* Scope.extend(connect(address), scope)
      const run: typeof protocol.run = (write) => Effect.flatMap(Effect.forkIn(protocol.run(write), scope), Fiber.join)
      return { ...protocol, run }
    })
  }),
).pipe(
  Layer.provide(NodeClusterSocket.layerClientProtocol),
  // MessagePack would change a tool's text that has half a surrogate pair. A message may have 32 MiB of images.
  Layer.provideMerge(RpcSerialization.layerNdjsonWith({ maxBufferSize: "unbounded" })),
)

/** Joins the cluster of this database as a runner. */
export const layerRunner = (
  options: RunnerOptions,
): Layer.Layer<Node, ConfigError | SocketServerError | SqlError, SqlClient> =>
  withConfig(
    options,
    Option.some(RunnerAddress.make(options.host.trim(), options.port)),
    SocketRunner.layer.pipe(
      Layer.provide([NodeClusterSocket.layerSocketServer, Layer.provide(RunnerHealth.layerPing, Runners.layerRpc)]),
      Layer.provide([connections, runners]),
    ),
  )

/** Reaches the runners of this database, and runs no conversation itself. */
export const layerClient = (options: NodeOptions = {}): Layer.Layer<Node, ConfigError | SqlError, SqlClient> =>
  withConfig(options, Option.none(), Layer.provide(SocketRunner.layerClientOnly, [connections, runners]))

/** A whole cluster in this one process, with no socket. */
export const layerSingle = (options: NodeOptions = {}): Layer.Layer<Node, ConfigError, SqlClient> =>
  withConfig(
    options,
    ShardingConfig.defaults.runnerAddress,
    Layer.provide(Sharding.layer, [Runners.layerNoop, RunnerStorage.layerMemory, RunnerHealth.layerNoop]),
  )
