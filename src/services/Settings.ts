import * as Context from "effect/Context"
import type { Environment } from "../domain/account/Identity.ts"
import type { Limits } from "../domain/Limits.ts"

export class Settings extends Context.Service<
  Settings,
  Limits & {
    /** The most model calls of a turn that sets none. */
    readonly maxSteps: number
    /** The most credits of a turn that sets none. */
    readonly maxCreditsPerTurn: number
    /** The home of an attempt that names none. */
    readonly copilotHome: string | undefined
    /** Where token variables are looked up, and what the runtime's own variables are picked from. */
    readonly environment: Environment
    /** Serve every token of a home from one runtime. */
    readonly shareRuntime: boolean
  }
>()("copilot/Settings") {}
