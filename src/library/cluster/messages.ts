import { MessageStorage } from "@effect/cluster/MessageStorage"
import type { ShardId } from "@effect/cluster/ShardId"
import * as Snowflake from "@effect/cluster/Snowflake"
import * as SqlMessageStorage from "@effect/cluster/SqlMessageStorage"
import { SqlClient } from "@effect/sql/SqlClient"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as MutableHashSet from "effect/MutableHashSet"
import { evenIfRaced } from "../../layers/sql/migrations.ts"
import { explain, guardedClient, patiently, withTransactions } from "../../layers/sql/statements.ts"
import { logWarning } from "../../services/log.ts"

/**
 * The storage hides a request for ten minutes once a runner has read it, unless its shard is reset. The cluster ignores
 * a reset that fails or is slow, and a failed read may hide requests too, so this resets such a shard before each read.
 */
const withRetriedResets = (storage: typeof MessageStorage.Service): typeof MessageStorage.Service => {
  const needReset = MutableHashSet.empty<ShardId>()
  const markForReset = (shards: ReadonlyArray<ShardId>) =>
    shards.forEach((shard) => MutableHashSet.add(needReset, shard))
  const reset = (shards: ReadonlyArray<ShardId>) =>
    Effect.suspend(() => (markForReset(shards), storage.resetShards(shards))).pipe(
      Effect.map(() => shards.forEach((shard) => MutableHashSet.remove(needReset, shard))),
    )

  const unprocessedMessages = (given: Iterable<ShardId>) => {
    const shards = [...given]
    const toReset = shards.filter((shard) => MutableHashSet.has(needReset, shard))
    return Effect.zipRight(reset(toReset), storage.unprocessedMessages(shards)).pipe(
      // The cluster would read again at once, and log every failure.
      Effect.catchTag("PersistenceError", ({ cause }) => {
        markForReset(shards)
        return Effect.as(
          toReset.length > 0 ? Effect.void : logWarning(`Could not read the requests: ${explain(cause)}`),
          [],
        )
      }),
    )
  }
  return { ...storage, unprocessedMessages, resetShards: (shards) => reset([...shards]) }
}

const make = Effect.gen(function* () {
  const sql = yield* guardedClient
  // The cluster gives up on storing an answer after a second, which a restart of the database outlasts.
  const patient = withTransactions(sql, (work) => patiently(sql.withTransaction(work)))
  return withRetriedResets(yield* evenIfRaced(Effect.provideService(SqlMessageStorage.make(), SqlClient, patient)))
})

/** The cluster's SQL storage of requests and answers, made to outlast a frozen runner and a database restart. */
export const layer = Layer.provide(Layer.scoped(MessageStorage, make), Snowflake.layerGenerator)
