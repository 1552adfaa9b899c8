import { randomUUID } from "node:crypto"
import { EventEmitter } from "node:events"
import { GatewayClient } from "openclaw/plugin-sdk/gateway-runtime"
import { gatewayToken } from "./openclaw.js"
import { until } from "./system.js"

const textOf = ({ content } = {}) =>
  typeof content === "string" ? content : (content ?? []).flatMap((part) => part.text ?? []).join("")

const isEnd = ({ event, payload }) =>
  event === "chat" && (payload.state === "final" || payload.state === "error" || payload.state === "aborted")

/** An operator's connection to a gateway, as the Control UI has. */
export const connect = async (port, scopes = ["operator.admin", "operator.read", "operator.write"]) => {
  const bus = new EventEmitter().setMaxListeners(0)
  const events = []
  const hello = Promise.withResolvers()
  const client = new GatewayClient({
    url: `ws://127.0.0.1:${port}`,
    token: gatewayToken,
    clientName: "cli",
    mode: "cli",
    deviceIdentity: null,
    caps: ["tool-events", "approvals", "plugin-approvals"],
    scopes,
    onHelloOk: hello.resolve,
    onConnectError: hello.reject,
    onEvent: (frame) => {
      events.push(frame)
      bus.emit("frame", frame)
    },
  })
  client.start()
  await hello.promise
  const request = (method, params = {}) => client.request(method, params, { timeoutMs: 300_000 })

  /**
   * The host reports the end of a turn, or of a change to its plugins, before it lets go of what that held. Until then
   * it refuses the next change, having done none of it, and no event says when it is free.
   */
  const whenIdle = (method, params) =>
    until(() =>
      request(method, params).catch((error) => {
        if (!/has an active run|while the agent is working|retry when it completes/.test(error.message)) throw error
      }),
    )

  const next = (matches) =>
    new Promise((resolve) => {
      const listen = (frame) => {
        if (!matches(frame)) return
        bus.off("frame", listen)
        resolve(frame.payload)
      }
      bus.on("frame", listen)
    })

  const chat = async ({ model, agent = "main", key = `agent:${agent}:${randomUUID()}`, labelled = true } = {}) => {
    const use = (ref) => request("sessions.patch", { key, model: ref })
    // A label stops the host from asking the model for a title.
    await request("sessions.patch", { key, ...(labelled && { label: key }), ...(model && { model }) })

    const start = (message, more = {}) => {
      const runId = randomUUID()
      const ended = next((frame) => frame.payload?.runId === runId && isEnd(frame))
      const accepted = request("chat.send", { sessionKey: key, message, idempotencyKey: runId, ...more })
      const frames = () => events.filter(({ payload }) => payload?.runId === runId)
      return {
        runId,
        frames,
        abort: () => request("chat.abort", { sessionKey: key, runId }),
        done: Promise.all([ended, accepted]).then(([end]) => ({
          state: end.state,
          text: textOf(end.message),
          error: end.errorMessage,
          frames: frames(),
        })),
      }
    }

    const messages = async () => (await request("chat.history", { sessionKey: key })).messages
    return {
      key,
      use,
      start,
      messages,
      send: (message, more) => start(message, more).done,
      rows: async () => (await messages()).map((message) => `${message.role}: ${textOf(message)}`.trim()),
    }
  }

  return { request, whenIdle, events, next, chat, close: () => client.stop(), on: (listen) => bus.on("frame", listen) }
}
