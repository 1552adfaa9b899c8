import { note } from "./notes.js"

const step = (name, result) => async (params) => {
  note(params.sessionKey, "engine", { step: name === "commit" ? `commit ${params.messages.length}` : name })
  return result(params)
}

/** A context engine that gives the model one line of its own in place of the history. */
export const registerEngine = (api) =>
  api.registerContextEngine("lab", () => ({
    info: {
      id: "lab",
      name: "Lab",
      transcriptSemantics: {
        currentTurnFence: "before-current-turn-entry-v1",
        turnAdvancementIdempotency: "atomic-idempotent-v1",
      },
    },
    bootstrap: step("bootstrap", () => ({ bootstrapped: true })),
    maintain: step("maintain", () => ({ changed: false, bytesFreed: 0, rewrittenEntries: 0 })),
    commitTurn: step("commit", () => ({ status: "committed" })),
    assemble: step("assemble", ({ messages }) => ({
      messages: [{ role: "user", content: `ENGINE-HISTORY of ${messages.length}`, timestamp: 0 }],
      estimatedTokens: 10,
      systemPromptAddition: "ENGINE-SYSTEM",
    })),
    ingest: async () => ({ ingested: true }),
    compact: async () => ({ ok: true, compacted: false }),
  }))
