import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Identity } from "../domain/Identity.ts"
import type { CopilotSdkMissing, Runtime, RuntimeStartFailed } from "./CopilotSdk.ts"

export interface Lease {
  readonly runtime: Runtime
  /** The server's URL, unless the runtime is a local process. */
  readonly server: string | undefined
  /** Keeps the runtime for a second scope, which may outlast the first. */
  readonly retain: Effect.Effect<void, never, Scope.Scope>
}

/** With runtime servers, a conversation stays on the one it has for as long as that one answers. */
export interface Placement {
  readonly conversation: string
  readonly server: string | undefined
  /** The turn may start programs, which would find the runtime's own token in their environment. */
  readonly startsPrograms?: boolean | undefined
}

/** One runtime per home and identity: started once, replaced when dead, stopped when idle, capped. */
export class ClientPool extends Context.Tag("copilot/ClientPool")<
  ClientPool,
  {
    readonly lease: (
      identity: Identity,
      placement?: Placement,
    ) => Effect.Effect<Lease, CopilotSdkMissing | RuntimeStartFailed, Scope.Scope>
    /** A runtime for the scope alone, which knows nothing of the account yet. With runtime servers, it is one of those. */
    readonly fresh?:
      | ((identity: Identity) => Effect.Effect<Runtime, CopilotSdkMissing | RuntimeStartFailed, Scope.Scope>)
      | undefined
  }
>() {}
