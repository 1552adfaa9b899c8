import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as FiberMap from "effect/FiberMap"
import * as Layer from "effect/Layer"
import { leaseRuntime } from "../../attempt/account.ts"
import { identityKey, sessionToken } from "../../domain/account/Identity.ts"
import type { AccountModel } from "../../domain/account/Model.ts"
import type { AccountInput } from "../../domain/turn/Attempt.ts"
import { Auth } from "../../services/Auth.ts"

const ask = Effect.fnUntraced(
  function* (input: AccountInput, pastTheCache = false) {
    const { identity, runtime } = yield* leaseRuntime(input)
    const cached = yield* runtime.models(sessionToken(identity))
    if (!pastTheCache) return cached
    const current = yield* runtime.currentModels(sessionToken(identity))
    const listed = new Set(current.map(({ id }) => id))
    return [...cached.filter(({ id }) => !listed.has(id)), ...current.filter(({ disabled }) => !disabled)]
  },
  Effect.scoped,
  Effect.timeout("20 seconds"),
  Effect.tapError((error) => Effect.logDebug(`Could not list the account's models: ${error.message}`)),
)

const make = Effect.gen(function* () {
  const byHome = new Map<string, { readonly account: string; models: ReadonlyArray<AccountModel> }>()
  const renewals = yield* FiberMap.make<string>()

  const of = Effect.fnUntraced(function* (input: AccountInput) {
    const identity = yield* (yield* Auth).resolve(input)
    const account = identityKey(identity)
    const known = byHome.get(identity.home)
    if (known?.account !== account) {
      const models = yield* Effect.orElseSucceed(ask(input), () => [])
      byHome.set(identity.home, { account, models })
      return models
    }
    const renew = ask(input, true).pipe(
      Effect.map((models) => void (known.models = models)),
      Effect.ignore,
      Effect.andThen(Effect.sleep("1 minute")),
    )
    return yield* Effect.as(FiberMap.run(renewals, identity.home, renew, { onlyIfMissing: true }), known.models)
  })
  return { of }
})

/**
 * The models for the host's picker. The host also asks during every BYOK turn, which must not wait for GitHub.
 * So after the first answer it gets the last one, and that is renewed in the background, at most once a minute.
 */
export class AccountModels extends Context.Service<AccountModels, Effect.Success<typeof make>>()(
  "copilot/AccountModels",
) {
  static readonly layer = Layer.effect(AccountModels, make)
}
