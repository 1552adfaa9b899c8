import { randomUUID } from "node:crypto"
import { afterAll, beforeAll, beforeEach, inject } from "vitest"
import { startModelServer } from "../../src/testing/modelServer.ts"
import { connect } from "../support/client.js"
import { openclawAt } from "../support/openclaw.js"
import { labEnvironment } from "./setup.js"

export const ours = "ours-completions/m"

/** The shared gateway, with a scripted model that starts each test afresh. */
export const useLab = (where = inject("lab")) => {
  const lab = { ...where, openclaw: openclawAt({ ...where, env: labEnvironment }) }

  beforeAll(async () => {
    lab.model = await startModelServer(["ok"], Number(new URL(where.modelUrl).port))
    lab.client = await connect(where.port)
  })
  beforeEach(({ onTestFailed }) => {
    onTestFailed(lab.openclaw.explain)
    lab.play(["ok"])
  })
  afterAll(async () => {
    lab.client.close()
    await lab.model.close()
  })

  lab.play = (script) => {
    lab.model.requests.length = 0
    lab.model.play(script)
  }
  lab.chat = (options) => lab.client.chat(options)
  lab.last = () => lab.model.requests.at(-1)
  /** Copilot charges for a request that follows a user's message. The built-in runtime adds its own context as one, last. */
  lab.userRequests = () =>
    lab.model.requests.filter(
      ({ messages }) =>
        messages.findLast(({ text }) => !text.includes("BEGIN_OPENCLAW_INTERNAL_CONTEXT") || text.includes("CHILD"))
          ?.role === "user",
    ).length
  lab.notes = async (key) => (await lab.client.request("lab.notes", { key })).notes

  /** A room of the lab's chat channel. */
  lab.room = async ({ model, agent = "main", group = false }) => {
    const room = randomUUID()
    const chat = await lab.chat({ model, key: `agent:${agent}:lab:${group ? "group" : "direct"}:${room}` })
    const seen = async (...kinds) => (await lab.notes(room)).filter(({ kind }) => kinds.includes(kind))
    return {
      ...chat,
      room,
      seen,
      texts: async (...kinds) => (await seen(...kinds)).map(({ text }) => text),
      say: (text, more) => lab.client.request("lab.receive", { room, sessionKey: chat.key, text, group, ...more }),
    }
  }
  return lab
}
