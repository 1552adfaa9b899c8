import * as Cache from "effect/Cache"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { coldAfter, minutesBetween, type Rhythm, wantsLongLife } from "../../domain/cache/Rhythm.ts"
import { shortDigest } from "../../domain/digest.ts"
import { keyOf } from "../../domain/history/Binding.ts"
import type { Warmth } from "../../domain/wire/cached.ts"
import type { SessionSetup } from "../../services/CopilotSdk.ts"
import type { AutoMemory } from "../../services/Sender.ts"
import type { SessionRequest, TurnRequest } from "../../services/Sessions.ts"
import type { Sending } from "./sender.ts"

/** What outlasts a conversation's session, for as long as the provider's cache may. */
export interface Recent extends Warmth, AutoMemory {
  /** Of its last turn. A summary that is asked for later starts with the same instructions and tools. */
  setup?: SessionSetup
}

export class Recents extends Context.Service<Recents, Cache.Cache<string, Recent>>()("copilot/Recents") {
  static readonly layer = Layer.effect(
    Recents,
    Cache.make({ capacity: 256, timeToLive: "1 day", lookup: (_: string) => Effect.sync((): Recent => ({})) }),
  )
}

export const recentOf = ({ conversation: { cacheOf } }: SessionRequest): Effect.Effect<Recent, never, Recents> =>
  cacheOf ? Effect.flatMap(Recents, (all) => Cache.get(all, keyOf(cacheOf))) : Effect.sync(() => ({}))

/** `auto` chooses again for another tier, and after a summary, which has cost the cache anyway. */
export const basisOfChoice = ({ setup: { autoTier }, conversation }: SessionRequest): string | undefined => {
  const entry = conversation.known().summary?.entry
  return (autoTier ?? entry) && shortDigest(autoTier, entry)
}

/** For a request that is no part of a turn. */
export const sendingAside = (request: SessionRequest, recent: Recent): Sending => {
  const { conversation, endpoint, cacheRetention: retention } = request
  return {
    retention,
    wantsLong: false,
    passing: "summary",
    heartbeatMinutes: undefined,
    tail: undefined,
    // An endpoint's own `extraBody` has the last word.
    key:
      "prompt_cache_key" in (endpoint?.extraBody ?? {})
        ? undefined
        : shortDigest(conversation.cacheOf ?? conversation.ref),
    prefix: "",
    warmth: recent,
    auto: { kept: conversation.known().chosen?.model, memory: recent },
  }
}

/** `before` is the conversation's rhythm up to the turn, and `after` has its prompt too. */
export const sendingOfTurn = (
  request: TurnRequest,
  recent: Recent,
  { before, after, prefix }: { readonly before: Rhythm; readonly after: Rhythm; readonly prefix: string },
): Sending => {
  const { cacheRetention: retention, passing, heartbeatMinutes, tail, conversation } = request
  const { chosen } = conversation.known()
  const isWarm = chosen && minutesBetween(before.lastAt, after.lastAt ?? 0) < coldAfter(chosen.model)
  const hasPast = before.lastKeptAt !== undefined
  // A turn that goes on has begun with that model, whose reasoning no other can take up.
  const keeps =
    request.isBackground || !request.prompt || (hasPast && isWarm && chosen.basis === basisOfChoice(request))
  return {
    ...sendingAside(request, recent),
    wantsLong: retention ? retention === "long" : wantsLongLife(after, heartbeatMinutes),
    passing,
    heartbeatMinutes,
    tail,
    prefix,
    auto: { kept: keeps ? chosen?.model : undefined, memory: recent },
  }
}
