import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { Identity } from "../domain/account/Identity.ts"
import type { AuthIncomplete } from "../domain/failure/refusals.ts"
import type { AccountInput } from "../domain/turn/Attempt.ts"

/** Which credential and home an attempt runs with. */
export class Auth extends Context.Service<
  Auth,
  { readonly resolve: (input: AccountInput) => Effect.Effect<Identity, AuthIncomplete> }
>()("copilot/Auth") {}
