// The instant model, in a process of its own so that its work and its memory are not counted as ours.
// The prompt says what to do: `tools=5` calls a tool five times first, `deltas=100` streams that many, `fail` fails,
// `hang` gives half a reply, and `earlier=400` fails unless the request has that many messages.
import { fork } from "node:child_process"
import { once } from "node:events"
import { startModelServer } from "../src/testing/modelServer.ts"

export const replyOf = (deltas) => "word ".repeat(deltas)

export const startModel = async () => {
  const child = fork(import.meta.filename)
  const [server] = await once(child, "message")
  return { ...server, close: () => child.disconnect() }
}

if (import.meta.main) {
  const server = await startModelServer(({ messages }) => {
    server.requests.length = server.log.length = 0
    const at = messages.findLastIndex(({ role }) => role === "user")
    if (messages[at].text.endsWith("fail")) return { error: { status: 400 } }
    const unanswered = messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1)
    // OpenClaw's own runtime sends a stopped prompt again, ahead of the new one.
    const order = unanswered.flatMap(({ text }) => text.match(/\bhang\b|(?<=earlier=)\d+/g) ?? []).at(-1)
    if (order === "hang") return { text: "Half", ending: "hang" }
    if (messages.length < Number(order)) return "The history is missing."
    const asked = (name) => Number(new RegExp(`${name}=(\\d+)$`).exec(messages[at].text)?.[1] ?? 0)
    const results = messages.slice(at).filter(({ role }) => role === "tool").length
    if (results < asked("tools")) return { toolCalls: [{ name: "work" }] }
    return asked("deltas") > 0 ? { text: Array(asked("deltas")).fill("word ") } : "ok"
  })
  process.send({ url: server.url, environment: server.environment })
  process.on("disconnect", server.close)
}
