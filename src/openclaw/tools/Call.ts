/** One run of one of the host's tools. */
export interface Call {
  readonly id: string
  /** The `tool_call` or script that made this call. */
  readonly parentId: string | undefined
  readonly name: string
  readonly args: Record<string, unknown>
  /** The arguments in a few words. */
  readonly meta: string | undefined
  readonly hidden: boolean
}
