import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Result from "effect/Result"
import { homedir } from "node:os"
import { chooseCredential, chooseHome, chooseHost, type Credential } from "../domain/account/Identity.ts"
import { AuthIncomplete } from "../domain/failure/refusals.ts"
import { Auth } from "../services/Auth.ts"
import { Settings } from "../services/Settings.ts"

const make = Effect.gen(function* () {
  const settings = yield* Settings

  return Auth.of({
    resolve: Effect.fn("Auth.resolve")(function* ({ credential, endpoint, ...input }) {
      const namesHome = [input.copilotHome, input.agentDir, input.agentId].some((name) => name?.trim())
      return {
        home: chooseHome(namesHome ? input : settings, homedir()),
        githubHost: endpoint ? undefined : chooseHost(credential ?? {}, settings.environment),
        credential: endpoint
          ? ({ _tag: "None" } satisfies Credential)
          : yield* chooseCredential(credential, settings.environment).pipe(
              Result.mapError((message) => new AuthIncomplete({ reason: "unusable", message })),
              Effect.fromResult,
            ),
      }
    }),
  })
})

export const layer: Layer.Layer<Auth, never, Settings> = Layer.effect(Auth, make)
