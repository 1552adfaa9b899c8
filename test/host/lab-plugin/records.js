import { readSessionTranscriptEvents } from "openclaw/plugin-sdk/session-transcript-runtime"
import { note } from "./notes.js"

const plain = (_name, value) =>
  value instanceof Error ? `Error: ${value.message}` : typeof value === "function" ? "function" : value

/** What no client is shown: a chat's rows as they are stored, and each attempt as the host sees it. */
export const registerRecords = (api) => {
  globalThis.labOnAttempt = (params, result) =>
    note(params.sessionKey, "attempt", {
      given: Object.keys(params),
      result: JSON.parse(JSON.stringify(result, plain)),
    })
  api.registerGatewayMethod("lab.stored", async ({ params, respond }) =>
    respond(true, { events: await readSessionTranscriptEvents(params) }),
  )
}
