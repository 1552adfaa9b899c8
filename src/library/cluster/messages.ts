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
 * A request that a runner has read is hidden for ten minutes, unless its shard is reset. The cluster ignores a reset
 * that fails or is slow, and a read that fails may have hidden requests too. Either shard is reset before its next read.
 */
const withSureResets = (storage: typeof MessageStorage.Service): typeof MessageStorage.Service => {
  const unsure = MutableHashSet.empty<ShardId>()
  const doubt = (shards: ReadonlyArray<ShardId>) => shards.forEach((shard) => MutableHashSet.add(unsure, shard))
  const reset = (shards: ReadonlyArray<ShardId>) =>
    Effect.suspend(() => (doubt(shards), storage.resetShards(shards))).pipe(
      Effect.map(() => shards.forEach((shard) => MutableHashSet.remove(unsure, shard))),
    )

  const unprocessedMessages = (given: Iterable<ShardId>) => {
    const shards = [...given]
    const toReset = shards.filter((shard) => MutableHashSet.has(unsure, shard))
    return Effect.zipRight(reset(toReset), storage.unprocessedMessages(shards)).pipe(
      // The cluster would read again at once, and log every failure.
      Effect.catchTag("PersistenceError", ({ cause }) => {
        doubt(shards)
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
  return withSureResets(yield* evenIfRaced(Effect.provideService(SqlMessageStorage.make(), SqlClient, patient)))
})

/** The cluster's own SQL storage of requests and answers, made to outlast a frozen runner and a restart of the database. */
export const layer = Layer.provide(Layer.scoped(MessageStorage, make), Snowflake.layerGenerator)
