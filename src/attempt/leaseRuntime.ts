import * as Effect from "effect/Effect"
import type { AccountInput } from "../domain/Attempt.ts"
import { Auth } from "../services/Auth.ts"
import { ClientPool } from "../services/ClientPool.ts"

/** The runtime that an attempt with this input would use. Leasing it ahead of time spares the attempt its start. */
export const leaseRuntime = Effect.fnUntraced(function* (input: AccountInput) {
  const identity = yield* (yield* Auth).resolve(input)
  const { runtime } = yield* (yield* ClientPool).lease(identity)
  return { identity, runtime }
})
