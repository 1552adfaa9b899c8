import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { AccountInput } from "../domain/Attempt.ts"
import type { Identity } from "../domain/Identity.ts"
import type { AuthIncomplete } from "../domain/refusals.ts"

/** Which credential and home an attempt runs with. */
export class Auth extends Context.Service<
  Auth,
  { readonly resolve: (input: AccountInput) => Effect.Effect<Identity, AuthIncomplete> }
>()("copilot/Auth") {}
