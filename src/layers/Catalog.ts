import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { type Identity, identityKey, sessionToken } from "../domain/account/Identity.ts"
import { type AccountModel, findModel, howToEnable } from "../domain/account/Model.ts"
import { ModelCallFailed } from "../domain/failure/Failure.ts"
import { explainRefusal } from "../domain/failure/refusedAccount.ts"
import { Catalog } from "../services/Catalog.ts"
import type { Runtime } from "../services/CopilotSdk.ts"
import { Settings } from "../services/Settings.ts"
import { unlessStalled } from "../waits/timeLimit.ts"

const list = (runtime: Runtime, identity: Identity) =>
  runtime
    .models(sessionToken(identity))
    .pipe(Effect.catchTag("SdkRefused", (refusal) => Effect.fail(explainRefusal(identity, refusal))))

const unavailable = (detail: string, advice?: string) =>
  new ModelCallFailed({ reason: "model-unavailable", detail, advice, replaySafe: true })

/** The runtime's list may be old. If the account has gained the model since, only a new runtime can run it. */
const explainAbsence = Effect.fnUntraced(function* (
  runtime: Runtime,
  identity: Identity,
  id: string,
  usable: ReadonlyArray<AccountModel>,
) {
  const current = yield* runtime.currentModels(sessionToken(identity)).pipe(
    unlessStalled,
    Effect.orElseSucceed(() => []),
  )
  const listed = findModel(current, id)
  if (!listed) {
    const ids = new Set([...usable, ...current.filter(({ disabled }) => !disabled)].map((model) => model.id))
    const why = runtime.whyHidden(sessionToken(identity), id)
    const cause = why ? `${why}. The account has` : `This Copilot account has no model "${id}". It has`
    return yield* unavailable(`${cause}: ${[...ids].join(", ")}`)
  }
  if (listed.disabled) {
    return yield* unavailable(`The model "${listed.id}" is disabled by policy for this Copilot account`, howToEnable)
  }
  runtime.retire()
  return yield* unavailable(`The runtime started before this account had the model "${listed.id}"`, "Restart it.")
})

const accountsRemembered = 1000

const make = Effect.map(Settings, (settings) => {
  const known = new WeakMap<Runtime, Map<string, ReadonlyArray<AccountModel>>>()
  const withSettings = Effect.provideService(Settings, settings)

  return Catalog.of({
    find: Effect.fn("Catalog.find")(function* (runtime, identity, id) {
      const accounts = known.get(runtime) ?? new Map<string, ReadonlyArray<AccountModel>>()
      const key = identityKey(identity)
      const remembered = findModel(accounts.get(key) ?? [], id)
      if (remembered) return remembered

      const models = yield* list(runtime, identity).pipe(unlessStalled, withSettings)
      if (accounts.size >= accountsRemembered) accounts.clear()
      known.set(runtime, accounts.set(key, models))
      return findModel(models, id) ?? (yield* explainAbsence(runtime, identity, id, models).pipe(withSettings))
    }),
  })
})

export const layer: Layer.Layer<Catalog, never, Settings> = Layer.effect(Catalog, make)
