import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Identity } from "../domain/account/Identity.ts"
import { WaitRefused } from "../domain/failure/refusals.ts"
import type { CopilotSdkMissing, Runtime, RuntimeStartFailed } from "./CopilotSdk.ts"

export interface Lease {
  readonly runtime: Runtime
  /** Keeps the runtime for a second scope, which may outlast the first. */
  readonly retain: Effect.Effect<void, never, Scope.Scope>
}

/** What the pool must know of a turn. */
export interface Workload {
  /** The turn may start programs, which would find the runtime's own token in their environment. */
  readonly startsPrograms: boolean
  /** For those programs. They belong to a whole runtime, which so serves only turns with the same. */
  readonly env?: Readonly<Record<string, string>> | undefined
  /** It is to share its runtime with no other turn. */
  readonly alone?: boolean | undefined
}

/** One runtime per home and identity: started once, replaced when dead, stopped when idle, capped. */
export class ClientPool extends Context.Service<
  ClientPool,
  {
    /** With a `workload`, the lease counts as a turn toward the runtime's replacement. */
    readonly lease: (
      identity: Identity,
      workload?: Workload,
    ) => Effect.Effect<Lease, CopilotSdkMissing | RuntimeStartFailed | WaitRefused, Scope.Scope>
    /** A runtime for the scope alone, which knows nothing of the account yet. */
    readonly fresh: (identity: Identity) => Effect.Effect<Runtime, CopilotSdkMissing | RuntimeStartFailed, Scope.Scope>
  }
>()("copilot/ClientPool") {}
