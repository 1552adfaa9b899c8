import * as Context from "effect/Context"
import * as Data from "effect/Data"
import type * as Effect from "effect/Effect"
import type { AccountInput } from "../domain/Attempt.ts"
import type { Identity } from "../domain/Identity.ts"

export class AuthIncomplete extends Data.TaggedError("AuthIncomplete")<{
  readonly reason: "unusable" | "signed-out"
  readonly message: string
}> {}

/** Which credential and home an attempt runs with. */
export class Auth extends Context.Tag("copilot/Auth")<
  Auth,
  { readonly resolve: (input: AccountInput) => Effect.Effect<Identity, AuthIncomplete> }
>() {}
