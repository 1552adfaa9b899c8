import type { OpenClawAgentToolResult as Result } from "../host/types.ts"

/** One run of one of the host's tools. */
export interface Call {
  readonly id: string
  /** The call of tool search, or the script, that made this call. */
  readonly parentId: string | undefined
  readonly name: string
  readonly args: Record<string, unknown>
  /** The arguments in a few words. */
  readonly meta: string | undefined
  readonly hidden: boolean
  readonly startedAt: number
}

/** How a call has ended, as others may be shown it. */
export interface Ending {
  /** With its secrets masked, its texts cut short and its images left out. */
  readonly shown: unknown
  readonly text: string
  readonly details: Result["details"]
  readonly isError: boolean
  readonly error: string | undefined
  /** A hook, an approval or a check of its arguments stopped it before it ran. */
  readonly blocked: boolean
}
