import * as Cache from "effect/Cache"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { CacheLessons } from "../../domain/wire/cached.ts"
import type { Lessons } from "../../domain/wire/mender.ts"

/** What each model's refusals have shown, by its server and its name. Limits change, so they are learnt anew each day. */
export class ModelLessons extends Context.Service<ModelLessons, Cache.Cache<string, Lessons & CacheLessons>>()(
  "copilot/ModelLessons",
) {
  static readonly layer = Layer.effect(
    ModelLessons,
    Cache.make({
      capacity: 1000,
      timeToLive: "1 day",
      lookup: (_: string) =>
        Effect.sync((): Lessons & CacheLessons => ({ images: {}, schemas: new Map(), denied: new Set(), misses: 0 })),
    }),
  )
}
