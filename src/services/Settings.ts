import * as Context from "effect/Context"
import type * as Redacted from "effect/Redacted"
import type { Environment } from "../domain/Identity.ts"
import type { Limits } from "../domain/Limits.ts"

/** A Copilot runtime that runs elsewhere. */
export interface RuntimeServer {
  /** `host:port`. */
  readonly url: string
  readonly connectionToken?: Redacted.Redacted | undefined
}

export class Settings extends Context.Tag("copilot/Settings")<
  Settings,
  Omit<Limits, "queueTimeoutSeconds"> & {
    readonly queueTimeoutSeconds?: number | undefined
    /** The most model calls of a turn that sets none. */
    readonly maxSteps?: number | undefined
    /** The most credits of a turn that sets none. */
    readonly maxCreditsPerTurn?: number | undefined
    /** The home of an attempt that names none. */
    readonly copilotHome: string | undefined
    /** Where token variables are looked up, and what the runtime's own variables are picked from. */
    readonly environment: Environment
    /** Serve every token of a home from one runtime. */
    readonly shareRuntime: boolean
    readonly servers: ReadonlyArray<RuntimeServer>
  }
>() {}
