import type { MessageStorage } from "@effect/cluster/MessageStorage"
import * as RunnerAddress from "@effect/cluster/RunnerAddress"
import * as RunnerHealth from "@effect/cluster/RunnerHealth"
import * as Runners from "@effect/cluster/Runners"
import * as RunnerStorage from "@effect/cluster/RunnerStorage"
import * as Sharding from "@effect/cluster/Sharding"
import * as ShardingConfig from "@effect/cluster/ShardingConfig"
import * as SqlRunnerStorage from "@effect/cluster/SqlRunnerStorage"
import * as NodeClusterSocket from "@effect/platform-node/NodeClusterSocket"
import type { SocketServerError } from "@effect/platform/SocketServer"
import type { SqlClient } from "@effect/sql/SqlClient"
import type { SqlError } from "@effect/sql/SqlError"
import type { ConfigError } from "effect/ConfigError"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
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
  build: (config: typeof ShardingConfig.ShardingConfig.Service) => Layer.Layer<A, E, R>,
) =>
  Layer.unwrapEffect(
    Effect.map(checkSeconds("takeoverSeconds", takeoverSeconds), (seconds) => {
      const config: typeof ShardingConfig.ShardingConfig.Service = {
        ...ShardingConfig.defaults,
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
      return Layer.fresh(Layer.provideMerge(build(config), Layer.succeed(ShardingConfig.ShardingConfig, config)))
    }),
  )

const runners = Layer.scoped(RunnerStorage.RunnerStorage, evenIfRaced(SqlRunnerStorage.make({})))

/** MessagePack would change a tool's text that has half a surrogate pair. A message may have 32 MiB of images. */
const transport = { storage: "byo", serialization: "ndjson", serializationMaxBufferSize: "unbounded" } as const

/** Joins the cluster of this database as a runner. */
export const layerRunner = (
  options: RunnerOptions,
): Layer.Layer<Node, ConfigError | SocketServerError | SqlError, SqlClient> =>
  withConfig(options, Option.some(RunnerAddress.make(options.host.trim(), options.port)), (shardingConfig) =>
    NodeClusterSocket.layer({ ...transport, shardingConfig }).pipe(
      Layer.provideMerge(messages),
      Layer.provide(runners),
    ),
  )

/** Reaches the runners of this database, and runs no conversation itself. */
export const layerClient = (options: NodeOptions = {}): Layer.Layer<Node, ConfigError | SqlError, SqlClient> =>
  withConfig(options, Option.none(), (shardingConfig) =>
    NodeClusterSocket.layer({ ...transport, shardingConfig, clientOnly: true }).pipe(
      Layer.provideMerge(messages),
      Layer.provide(runners),
    ),
  )

/** A whole cluster in this one process, with no socket. */
export const layerSingle = (options: NodeOptions = {}): Layer.Layer<Node, ConfigError, SqlClient> =>
  withConfig(options, ShardingConfig.defaults.runnerAddress, () =>
    Sharding.layer.pipe(
      Layer.provide([Runners.layerNoop, RunnerStorage.layerMemory, RunnerHealth.layerNoop]),
      Layer.provideMerge(messages),
    ),
  )
