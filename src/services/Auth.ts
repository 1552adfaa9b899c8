import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { AccountInput } from "../domain/Attempt.ts"
import type { ModelCallFailed } from "../domain/Failure.ts"
import { classify } from "../domain/failure/classify.ts"
import { type Identity, tokenVariables } from "../domain/Identity.ts"

export class AuthIncomplete extends Schema.TaggedError<AuthIncomplete>()("AuthIncomplete", {
  reason: Schema.Literals(["unusable", "signed-out"]),
  message: Schema.String,
}) {}

/** Why the runtime would not answer a question about an account. */
export const explainRefusal = (
  { credential, home }: Identity,
  { message }: { readonly message: string },
): AuthIncomplete | ModelCallFailed =>
  credential._tag === "LoggedInUser" && /not authenticated/i.test(message)
    ? new AuthIncomplete({
        reason: "signed-out",
        message: `There is no GitHub credential. Set ${tokenVariables[1]}, or sign in with the Copilot CLI while COPILOT_HOME is ${home}.`,
      })
    : classify({ message })

/** Which credential and home an attempt runs with. */
export class Auth extends Context.Service<
  Auth,
  { readonly resolve: (input: AccountInput) => Effect.Effect<Identity, AuthIncomplete> }
>()("copilot/Auth") {}
