import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import type * as Redacted from "effect/Redacted"
import { type Identity, identityKey, sessionToken } from "../domain/account/Identity.ts"
import { ModelCallFailed } from "../domain/failure/Failure.ts"
import { AuthIncomplete } from "../domain/failure/refusals.ts"
import type { AppAccount } from "../domain/turn/Attempt.ts"
import { Auth } from "../services/Auth.ts"
import { appTimeoutSeconds, timeLimit } from "../waits/timeLimit.ts"

/** Calls the app for a credential. Its own error may quote a secret, so only that error's name is passed on. */
export const askApp = <A, R>(who: string, call: () => Effect.Effect<A, unknown, R>) => {
  const failure = (why: string) => new AuthIncomplete({ reason: "unusable", message: `${who} ${why}` })
  return Effect.suspend(call).pipe(
    timeLimit(appTimeoutSeconds, () => failure(`took over ${appTimeoutSeconds} seconds.`)),
    Effect.catchCause((cause) => {
      const error = Cause.squash(cause)
      if (error instanceof AuthIncomplete) return error
      const name = Predicate.hasProperty(error, "_tag") ? String(error._tag) : "an error"
      return failure(`failed with ${name}. To say why, have it fail with AuthIncomplete.`)
    }),
  )
}

const isRejection = (error: unknown) => error instanceof ModelCallFailed && error.reason === "auth"

/** Finds who pays and where the state lives, and keeps a token that expires up to date. */
export const signIn = Effect.fnUntraced(function* <R>(input: AppAccount<R>) {
  const [auth, { credential }] = [yield* Auth, input]
  const profile = credential?.profile
  const { token: given } = profile ?? {}
  const getToken = typeof given === "function" && !input.endpoint ? given : undefined

  const withToken = (token: Redacted.Redacted | undefined) =>
    auth.resolve({ ...input, credential: credential && { ...credential, profile: profile && { ...profile, token } } })

  const resolve = Effect.fnUntraced(function* (rejected?: Redacted.Redacted) {
    if (!getToken) return yield* withToken(typeof given === "function" ? undefined : given)
    const who = `The token function of the profile ${JSON.stringify(profile?.id)}`
    const found = yield* withToken(yield* askApp(who, () => getToken({ rejected })))
    return found.credential._tag === "Token" ? { ...found, credential: { ...found.credential, expires: true } } : found
  })
  let identity: Identity = yield* resolve()

  /** Whether this error is GitHub's refusal of the token, and the app has given another. */
  const renewAfter = Effect.fnUntraced(function* (error: unknown) {
    if (!getToken || !isRejection(error)) return false
    const before = identity
    identity = yield* resolve(sessionToken(before))
    return identityKey(identity) !== identityKey(before)
  })

  /** Runs `work` once more if it has met an expired token. */
  const withRenewal = <A, E, Needs>(work: Effect.Effect<A, E, Needs>) =>
    Effect.catch(work, (error) => Effect.flatMap(renewAfter(error), (again) => (again ? work : Effect.fail(error))))

  return { home: identity.home, identity: () => identity, renewAfter, withRenewal }
})

export type SignedIn<R> = Effect.Success<ReturnType<typeof signIn<R>>>
