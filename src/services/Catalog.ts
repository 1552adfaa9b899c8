import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { Identity } from "../domain/account/Identity.ts"
import type { AccountModel } from "../domain/account/Model.ts"
import type { ModelCallFailed } from "../domain/failure/Failure.ts"
import type { AuthIncomplete } from "../domain/failure/refusals.ts"
import type { Runtime, RuntimeLost } from "./CopilotSdk.ts"

/** The models of an account. Asked for one that the account lacks, the runtime would silently use another. */
export class Catalog extends Context.Service<
  Catalog,
  {
    readonly find: (
      runtime: Runtime,
      identity: Identity,
      model: string,
    ) => Effect.Effect<AccountModel, AuthIncomplete | ModelCallFailed | RuntimeLost>
  }
>()("copilot/Catalog") {}
