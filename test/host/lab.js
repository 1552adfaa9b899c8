import { randomUUID } from "node:crypto"
import { existsSync, readFileSync, rmSync } from "node:fs"
import { afterAll, beforeAll, beforeEach, inject } from "vitest"
import { startModelServer } from "../../src/testing/modelServer.ts"
import { connect } from "../support/client.js"
import { openclawAt } from "../support/openclaw.js"
import { until } from "../support/system.js"
import { sonnet } from "./config.js"
import { labEnvironment, placeForLab, startLab } from "./gateway.js"

export const ours = "ours-completions/m"

/** A gateway that has been started at `where`, with a scripted model that starts each test afresh. */
const attach = (where) => {
  const lab = { ...where, openclaw: openclawAt({ ...where, env: labEnvironment }) }

  beforeAll(async () => {
    lab.model = await startModelServer(["ok"], Number(new URL(where.modelUrl).port), [sonnet])
    lab.client = await connect(where.port)
  })
  beforeEach(({ onTestFailed }) => {
    onTestFailed(lab.openclaw.explain)
    lab.play(["ok"])
  })
  afterAll(async () => {
    lab.client?.close()
    await lab.model?.close()
  })

  lab.play = (script) => {
    lab.model.requests.length = 0
    lab.model.play(script)
  }
  /** A reply of which each piece waits until a client has been sent the one before, so that the host joins none. */
  lab.streamed = (...text) => {
    const from = lab.client.events.length
    const sent = () =>
      lab.client.events.slice(from).filter(({ event, payload }) => event === "agent" && payload.stream === "assistant")
    return { text, beforeDelta: (index) => until(() => sent().length >= index) }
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
  /** The log's lines on the rebuilds of a chat's session. */
  lab.rebuilds = async ({ key }) => {
    const { sessionId } = await lab.client.request("chat.history", { sessionKey: key })
    return lab.openclaw
      .log()
      .split("\n")
      .filter((line) => line.includes("Rebuilding") && line.includes(sessionId))
  }
  lab.notes = async (key) => (await lab.client.request("lab.notes", { key })).notes
  /** A chat's rows as they are stored, with all their metadata. */
  lab.stored = async ({ key: sessionKey }) => {
    const { sessionId } = await lab.client.request("chat.history", { sessionKey })
    const { events } = await lab.client.request("lab.stored", {
      agentId: sessionKey.split(":")[1],
      sessionId,
      sessionKey,
    })
    return events.flatMap(({ message }) => message ?? [])
  }

  /** Runs a job to its end. It stays, due in a day: `cron.remove` gives the host 10 s, which a slow disk can exceed. */
  lab.runJob = async ({ payload, ...job }) => {
    const { id } = await lab.client.request("cron.add", {
      name: randomUUID(),
      agentId: "main",
      schedule: { kind: "every", everyMs: 86_400_000 },
      sessionTarget: "isolated",
      payload: { kind: "agentTurn", ...payload },
      delivery: { mode: "none" },
      ...job,
    })
    const finished = lab.client.next(
      ({ event, payload: about }) => event === "cron" && about.jobId === id && about.action === "finished",
    )
    await lab.client.request("cron.run", { id, mode: "force" })
    return finished
  }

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

/** The gateway that all host tests share. */
export const useLab = () => {
  const { booted, ...where } = inject("lab")
  beforeAll(async () => {
    await until(() => existsSync(booted), 600_000)
    const failure = readFileSync(booted, "utf8")
    if (failure) throw new Error(`The shared gateway did not boot: ${failure}`)
  })
  return attach(where)
}

/** A gateway for one test file alone. */
export const useOwnLab = async (options) => {
  const where = { ...(await placeForLab()), ...options }
  let stop
  beforeAll(async () => void (stop = await startLab(where)))
  afterAll(async () => {
    await stop?.()
    rmSync(where.home, { recursive: true, force: true })
  })
  return attach(where)
}
