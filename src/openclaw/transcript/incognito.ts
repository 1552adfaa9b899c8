import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { layerMemory } from "../../layers/Bindings.ts"
import { Bindings } from "../../services/Bindings.ts"
import { sessions } from "../host/openclaw.ts"

/** Keeps an incognito chat's summary and unwritten rows in memory, because they must not reach the disk. */
export class IncognitoBindings extends Context.Service<IncognitoBindings, Bindings["Service"]>()(
  "copilot/IncognitoBindings",
) {
  static readonly layer = Layer.provide(Layer.effect(IncognitoBindings, Bindings), layerMemory)
}

export const inMemory = Effect.provideServiceEffect(Bindings, IncognitoBindings)

export const inMemoryIfIncognito =
  (sessionKey: string | undefined) =>
  <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R | IncognitoBindings> =>
    sessions.isIncognito(sessionKey) ? inMemory(effect) : effect
