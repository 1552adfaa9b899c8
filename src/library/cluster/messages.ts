import * as NodeCrypto from "@effect/platform-node/NodeCrypto"
import * as Arr from "effect/Array"
import * as MessageStorage from "effect/cluster/MessageStorage"
import type * as Reply from "effect/cluster/Reply"
import * as Snowflake from "effect/cluster/Snowflake"
import * as SqlMessageStorage from "effect/cluster/SqlMessageStorage"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import type { ExitEncoded } from "effect/rpc/RpcMessage"
import { SqlClient } from "effect/sql/SqlClient"
import { explain, guardedClient } from "../../layers/sql/statements.ts"
import { logWarning } from "../../services/log.ts"

type Storage = MessageStorage.Encoded

/**
 * The storage hides a request for ten minutes once a runner has read it, unless it is reset. The cluster ignores a reset
 * that fails or is slow, and a failed read may hide requests too, so this resets such a shard before each read.
 */
const withRetriedResets = (storage: Storage): Storage => {
  const needReset = new Set<string>()
  let lastRead: ReadonlyArray<string> = []
  const markForReset = (shards: ReadonlyArray<string>) => shards.forEach((shard) => needReset.add(shard))
  const orResetLater = <E>(reset: Effect.Effect<void, E>) =>
    Effect.onError(reset, () => Effect.sync(() => markForReset(lastRead)))

  const resetShards: Storage["resetShards"] = (shards) =>
    Effect.suspend(() => (markForReset(shards), storage.resetShards(shards))).pipe(
      Effect.map(() => shards.forEach((shard) => needReset.delete(shard))),
    )

  const unprocessedMessages: Storage["unprocessedMessages"] = (shards, now, options) => {
    lastRead = shards
    const toReset = shards.filter((shard) => needReset.has(shard))
    return (Arr.isArrayNonEmpty(toReset) ? resetShards(toReset) : Effect.void).pipe(
      Effect.andThen(storage.unprocessedMessages(shards, now, options)),
      // The cluster would log every failure, each second for as long as the database is down.
      Effect.catch(({ cause }) => {
        markForReset(shards)
        return Effect.as(
          toReset.length > 0 ? Effect.void : logWarning(`Could not read the requests: ${explain(cause)}`),
          [],
        )
      }),
    )
  }

  return {
    ...storage,
    unprocessedMessages,
    resetShards,
    resetRequests: (requests) => orResetLater(storage.resetRequests(requests)),
    resetAddresses: (addresses) => orResetLater(storage.resetAddresses(addresses)),
  }
}

const reasonsIn = (tree: unknown): Extract<ExitEncoded<unknown, unknown>, { _tag: "Failure" }>["cause"] => {
  if (Predicate.hasProperty(tree, "error")) return [{ _tag: "Fail", error: tree.error }]
  if (Predicate.hasProperty(tree, "defect")) return [{ _tag: "Die", defect: tree.defect }]
  const isFork = Predicate.hasProperty(tree, "left") && Predicate.hasProperty(tree, "right")
  return isFork ? [tree.left, tree.right].flatMap(reasonsIn) : []
}

const inTodaysForm = (reply: Reply.Encoded): Reply.Encoded =>
  reply._tag === "WithExit" && reply.exit._tag === "Failure" && !Array.isArray(reply.exit.cause)
    ? { ...reply, exit: { _tag: "Failure", cause: reasonsIn(reply.exit.cause) } }
    : reply

/** A runner of 0.2 stores a failure's cause as a tree. The cluster reads only a list, and makes a defect of all else. */
const withOldFailures = (storage: Storage): Storage => ({
  ...storage,
  repliesFor: (requests) => Effect.map(storage.repliesFor(requests), Arr.map(inTodaysForm)),
  saveEnvelope: (message) =>
    Effect.map(storage.saveEnvelope(message), (saved) =>
      saved._tag === "Duplicate"
        ? { ...saved, lastReceivedReply: Option.map(saved.lastReceivedReply, inTodaysForm) }
        : saved,
    ),
})

const make = SqlMessageStorage.makeEncoded().pipe(
  Effect.provideServiceEffect(SqlClient, guardedClient),
  Effect.flatMap((storage) => MessageStorage.makeEncoded(withOldFailures(withRetriedResets(storage)))),
)

/** The cluster's SQL storage of requests and answers, made to outlast a frozen runner and a database restart. */
export const layer = Layer.provide(Layer.effect(MessageStorage.MessageStorage, make), [
  Snowflake.layerGenerator,
  NodeCrypto.layerDigest,
])
