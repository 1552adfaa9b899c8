import type { CopilotClient } from "@github/copilot-sdk"

/**
 * A write that meets a runtime's death is an unhandled rejection inside the SDK, which would end our process.
 * The SDK's own switch against that is private, and it turns it on only while stopping.
 * Its writer is made and first used during the start, so the switch is set as the writer is assigned.
 */
export const withoutWriteErrors = (client: CopilotClient): CopilotClient => {
  let writer: object | null = null
  return Object.defineProperty(client, "messageWriter", {
    get: () => writer,
    set: (next: object | null) => {
      writer = next && Object.assign(next, { suppressWriteErrors: true })
    },
  })
}
