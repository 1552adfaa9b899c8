import { ShardingConfig } from "effect/cluster/ShardingConfig"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { layer } from "../../layers/sql/stores.ts"

/** An agent's conversations are in the database under its name, whatever stores the app's own layer has. */
export const storesOf = Effect.fnUntraced(function* (agent: string) {
  // A claim lasts as long as a shard's lock, so a dead runner loses both at the same time.
  const config = Option.getOrUndefined(yield* Effect.serviceOption(ShardingConfig))
  const claimSeconds = config && Duration.toSeconds(config.shardLockExpiration)
  return yield* Layer.build(layer({ namespace: agent.trim() || "main", claimSeconds }))
})
