import type { MessageStorage } from "effect/cluster/MessageStorage"
import * as RunnerAddress from "effect/cluster/RunnerAddress"
import * as RunnerHealth from "effect/cluster/RunnerHealth"
import * as Runners from "effect/cluster/Runners"
import * as RunnerStorage from "effect/cluster/RunnerStorage"
import * as Sharding from "effect/cluster/Sharding"
import * as ShardingConfig from "effect/cluster/ShardingConfig"
import * as SocketRunner from "effect/cluster/SocketRunner"
import * as SqlRunnerStorage from "effect/cluster/SqlRunnerStorage"
import type { ConfigError } from "effect/Config"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schedule from "effect/Schedule"
import type { SocketServerError } from "effect/socket/SocketServer"
import type { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import { invalidSetting } from "../../layers/Settings.ts"
import { checkSeconds, defaultClaimSeconds } from "../../layers/sql/stores.ts"
import { layer as messages } from "./messages.ts"
import { connections, listener } from "./sockets.ts"

// `effect/cluster`'s own transport and SQL storage, with the settings that a conversation needs.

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
  Layer.unwrap(
    Effect.map(checkSeconds("takeoverSeconds", takeoverSeconds), (seconds) => {
      const config: NodeOptions["sharding"] = {
        runnerAddress,
        // An advisory lock lasts as long as its connection, so a frozen runner would keep its shards.
        shardLockDisableAdvisory: true,
        shardLockExpiration: `${seconds} seconds`,
        // Beyond a limit, a runner would not tell a caller that it has the request, and the caller would give up.
        maxResidentEntities: "unbounded",
        refreshAssignmentsInterval: "500 millis",
        entityMessagePollInterval: "1 second",
        entityReplyPollInterval: "100 millis",
        ...sharding,
      }
      // Effect builds a layer once for an app, so two nodes in one process would share their parts.
      return node.pipe(Layer.provideMerge(messages), Layer.provideMerge(ShardingConfig.layer(config)), Layer.fresh)
    }),
  )

/**
 * A runner checks its shard's lock before it stores an answer. If one check fails, as on a lost connection, it drops the
 * answer and runs the request again, so a stopped turn would go on. The cluster's own time limit ends these retries.
 */
const withRetriedLockChecks = (storage: RunnerStorage.RunnerStorage["Service"]): typeof storage => ({
  ...storage,
  refresh: (address, shards, options) => {
    const refresh = storage.refresh(address, shards, options)
    return options?.heartbeat === false ? Effect.retry(refresh, Schedule.spaced("100 millis")) : refresh
  },
})

const runners = Layer.effect(RunnerStorage.RunnerStorage, Effect.map(SqlRunnerStorage.make({}), withRetriedLockChecks))

/** Joins the cluster of this database as a runner. */
export const layerRunner = (
  options: RunnerOptions,
): Layer.Layer<Node, ConfigError | SocketServerError | SqlError, SqlClient> => {
  const [host, { port }] = [options.host.trim(), options]
  if (!host || !Number.isInteger(port) || port < 1 || port > 65_535) {
    const message = `A runner needs the host and the port, from 1 to 65535, at which others reach it, not "${host}" and ${port}.`
    return Layer.unwrap(Effect.fail(invalidSetting(message)))
  }
  const address = RunnerAddress.make(host, port)
  const node = SocketRunner.layer.pipe(
    Layer.provide([listener(address), Layer.provide(RunnerHealth.layerPing, Runners.layerRpc)]),
    Layer.provide([connections, runners]),
  )
  return withConfig(options, Option.some(address), node)
}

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
