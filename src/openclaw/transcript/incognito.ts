import * as Effect from "effect/Effect"
import { layerMemory } from "../../layers/Bindings.ts"
import { Bindings } from "../../services/Bindings.ts"
import { sessions } from "../host/openclaw.ts"

/** Keeps an incognito chat's summary and unwritten rows in memory, because they must not reach the disk. */
export class IncognitoBindings extends Effect.Service<IncognitoBindings>()("copilot/IncognitoBindings", {
  effect: Effect.map(Bindings, (bindings) => ({ ...bindings })),
  dependencies: [layerMemory],
}) {}

export const inMemory = Effect.provideServiceEffect(Bindings, IncognitoBindings)

export const inMemoryIfIncognito =
  (sessionKey: string | undefined) =>
  <A, E, R>(effect: Effect.Effect<A, E, R>): Effect.Effect<A, E, R | IncognitoBindings> =>
    sessions.isIncognito(sessionKey) ? inMemory(effect) : effect
