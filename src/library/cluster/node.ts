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
import type * as Redacted from "effect/Redacted"
import * as Schedule from "effect/Schedule"
import type { SocketServerError } from "effect/socket/SocketServer"
import { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import { invalidSetting } from "../../layers/Settings.ts"
import { unlessConnectionIsTaken, withoutTransaction } from "../../layers/sql/callersTransaction.ts"
import { checkSeconds, defaultClaimSeconds } from "../../layers/sql/stores.ts"
import { layer as messages } from "./messages.ts"
import { checkKey, keyFrom } from "./secret.ts"
import { connections, type Key, listener } from "./sockets.ts"

// `effect/cluster`'s own transport and SQL storage, with the settings that a conversation needs.

/** A member of the cluster. */
export type Node = Sharding.Sharding | MessageStorage | ShardingConfig.ShardingConfig

export interface NodeOptions {
  /** How long a runner may be silent before others take its conversations: 15 by default. Give every node the same. */
  readonly takeoverSeconds?: number | undefined
  /** Replaces any of the cluster's own settings. */
  readonly sharding?: Partial<typeof ShardingConfig.ShardingConfig.Service> | undefined
}

export interface SocketOptions extends NodeOptions {
  /** What every runner and client of the cluster shares. By default `COPILOT_EFFECT_CLUSTER_SECRET`, and there must be one. */
  readonly secret?: Redacted.Redacted | undefined
}

export interface RunnerOptions extends SocketOptions {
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
      const whole = node.pipe(
        Layer.provideMerge(messages),
        Layer.provideMerge(ShardingConfig.layer(config)),
        Layer.fresh,
      )
      // A node's fibers outlive a transaction in which the app has built it.
      const building = (sql: SqlClient) =>
        Effect.andThen(unlessConnectionIsTaken(sql), withoutTransaction(sql)(Layer.build(whole)))
      return Layer.effectContext(Effect.flatMap(SqlClient, building))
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

/** The key is checked first, so that a runner with a wrong one takes no conversation. */
const onSockets = <A, E, R>({ secret }: SocketOptions, node: (key: Key) => Layer.Layer<A, E, R>) =>
  Layer.unwrap(
    Effect.map(keyFrom(secret), (key) =>
      Layer.provide(node(key), [
        connections(key),
        Layer.tap(runners, (storage) => Effect.provide(checkKey(key), storage)),
      ]),
    ),
  )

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
  const node = onSockets(options, (key) =>
    Layer.provide(SocketRunner.layer, [
      listener(address, key),
      Layer.provide(RunnerHealth.layerPing, Runners.layerRpc),
    ]),
  )
  return withConfig(options, Option.some(address), node)
}

/** Reaches the runners of this database, and runs no conversation itself. */
export const layerClient = (options: SocketOptions = {}): Layer.Layer<Node, ConfigError | SqlError, SqlClient> =>
  withConfig(
    options,
    Option.none(),
    onSockets(options, () => SocketRunner.layerClientOnly),
  )

/** A whole cluster in this one process, with no socket. */
export const layerSingle = (options: NodeOptions = {}): Layer.Layer<Node, ConfigError | SqlError, SqlClient> =>
  withConfig(
    options,
    ShardingConfig.defaults.runnerAddress,
    Layer.provide(Sharding.layer, [Runners.layerNoop, RunnerStorage.layerMemory, RunnerHealth.layerNoop]),
  )
