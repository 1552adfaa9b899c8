import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { classify, ModelCallFailed } from "../domain/Failure.ts"
import { type Identity, identityKey, sessionToken, tokenVariables } from "../domain/Identity.ts"
import { type AccountModel, findModel } from "../domain/Model.ts"
import { AuthIncomplete } from "../services/Auth.ts"
import { Catalog } from "../services/Catalog.ts"
import type { Runtime } from "../services/CopilotSdk.ts"
import { Settings } from "../services/Settings.ts"
import { unlessStalled } from "../waits/timeLimit.ts"

const signedOut = ({ home }: Identity) =>
  new AuthIncomplete({
    reason: "signed-out",
    message: `There is no GitHub credential. Set ${tokenVariables[1]}, or sign in with the Copilot CLI while COPILOT_HOME is ${home}.`,
  })

const list = (runtime: Runtime, identity: Identity) =>
  runtime
    .models(sessionToken(identity))
    .pipe(
      Effect.catchTag("SdkRefused", ({ message }) =>
        Effect.fail(
          identity.credential._tag === "LoggedInUser" && /not authenticated/i.test(message)
            ? signedOut(identity)
            : classify({ message }),
        ),
      ),
    )

const accountsRemembered = 1000

const make = Effect.map(Settings, (settings) => {
  const known = new WeakMap<Runtime, Map<string, ReadonlyArray<AccountModel>>>()

  return Catalog.of({
    find: Effect.fn("Catalog.find")(function* (runtime, identity, id) {
      const accounts = known.get(runtime) ?? new Map<string, ReadonlyArray<AccountModel>>()
      const key = identityKey(identity)
      const remembered = findModel(accounts.get(key) ?? [], id)
      if (remembered) return remembered

      const models = yield* list(runtime, identity).pipe(unlessStalled, Effect.provideService(Settings, settings))
      if (accounts.size >= accountsRemembered) accounts.clear()
      known.set(runtime, accounts.set(key, models))
      const detail = `This Copilot account has no model "${id}". It has: ${models.map((model) => model.id).join(", ")}`
      return (
        findModel(models, id) ?? (yield* new ModelCallFailed({ reason: "model-unavailable", detail, replaySafe: true }))
      )
    }),
  })
})

export const layer: Layer.Layer<Catalog, never, Settings> = Layer.effect(Catalog, make)
