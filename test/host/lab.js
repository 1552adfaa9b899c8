import { existsSync, readFileSync, rmSync } from "node:fs"
import { afterAll, beforeAll, beforeEach, inject } from "vitest"
import { startModelServer } from "../../src/testing/modelServer.ts"
import { connect } from "../support/client.js"
import { openclawAt } from "../support/openclaw.js"
import { until } from "../support/system.js"
import { withLabPlugin } from "./calls.js"
import { sonnet } from "./config.js"
import { labEnvironment, placeForLab, startLab } from "./gateway.js"

export const ours = "ours-completions/m"

/** The script, with tool search called by the name that each request offers. */
const withDispatchAction = (script) => {
  let position = 0
  return async (request) => {
    const step = typeof script === "function" ? await script(request) : script[Math.min(position++, script.length - 1)]
    if (!step?.toolCalls || !request.tools.includes("dispatch_action")) return step
    const rename = (call) => (call.name === "tool_call" ? { ...call, name: "dispatch_action" } : call)
    return { ...step, toolCalls: step.toolCalls.map(rename) }
  }
}

/** A gateway that has been started at `where`, with a scripted model that starts each test afresh. */
const attach = (where) => {
  const lab = withLabPlugin({ ...where, openclaw: openclawAt({ ...where, env: labEnvironment }) })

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
    lab.model.play(where.january ? withDispatchAction(script) : script)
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
