import * as Effect from "effect/Effect"
import { isIncognitoSessionKey } from "openclaw/plugin-sdk/routing"
import { layerMemory } from "../../layers/Bindings.ts"
import { Bindings } from "../../services/Bindings.ts"

/** Keeps an incognito chat's summary and unwritten rows in memory, because they must not reach the disk. */
export class IncognitoBindings extends Effect.Service<IncognitoBindings>()("copilot/IncognitoBindings", {
  effect: Effect.map(Bindings, (bindings) => ({ ...bindings })),
  dependencies: [layerMemory],
}) {}

export const inMemory = Effect.provideServiceEffect(Bindings, IncognitoBindings)

export const inMemoryIfIncognito =
  (sessionKey: string | undefined) =>
  <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R | IncognitoBindings> =>
    isIncognitoSessionKey(sessionKey) ? inMemory(effect) : effect
