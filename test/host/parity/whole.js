// Turns that are compared whole: each request, each stored row, the attempt's result and the events that a client gets.
import { rmSync } from "node:fs"
import { join } from "node:path"
import { until } from "../../support/system.js"

const calls = (...made) => ({ toolCalls: made.map(([id, name, args]) => ({ id, name, arguments: args })) })

const patch = "*** Begin Patch\n*** Add File: patched.txt\n+hello\n*** End Patch"
const plan = [{ step: "Look", status: "completed" }]

export const turns = {
  "a turn with tools": (lab, chat) => {
    rmSync(join(lab.openclaw.workspace, "patched.txt"), { force: true })
    lab.play([
      // The built-in runtime streams the words before a call only if they come well before it.
      { ...lab.streamed("Looking.", ""), ...calls(["read1", "read", { path: "note.txt" }]) },
      calls(["exec1", "exec", { command: "echo hi" }]),
      calls(["patch1", "apply_patch", { input: patch }]),
      calls(["plan1", "tool_call", { id: "progress_card", args: { plan } }]),
      calls(["page1", "lab_page", { text: "A page." }]),
      calls(["fail1", "tool_call", { id: "lab_fail", args: {} }]),
      calls(["bad1", "read", {}]),
      { text: "Done.", usage: { input: 100, output: 7, cached: 40 } },
    ])
    return chat.send("hello")
  },
  "a command that is denied": async (lab, chat) => {
    await lab.client.request("sessions.patch", { key: chat.key, permissionMode: "guarded" })
    lab.play([calls(["exec1", "exec", { command: "touch denied.txt" }]), "Not done."])
    const asked = lab.client.next(({ event }) => event === "exec.approval.requested")
    const run = chat.start("hello")
    await lab.client.request("exec.approval.resolve", { id: (await asked).id, decision: "deny" })
    return run.done
  },
  "a turn that is stopped": async (lab, chat) => {
    lab.play([{ text: "Half", ending: "hang" }])
    const run = chat.start("hello")
    await until(() => run.frames().some(({ payload }) => payload.stream === "assistant"))
    await run.abort()
    return run.done
  },
  "a turn that fails": (lab, chat) => {
    lab.play([{ error: { status: 400, message: "No." } }])
    return chat.send("hello")
  },
}

/** Times, and ids that differ from run to run. */
const varying =
  /^(timestamp|ts|\w+At|durationMs|pid|itemId|idempotencyKey|textSignature|traceId|spanId|parentSpanId|sessionId)$/

const normalized = (record) =>
  JSON.parse(
    JSON.stringify(record, (name, value) => (varying.test(name) && value ? "varies" : value))
      .replace(/\b(ours|builtin)-completions/g, "provider")
      .replace(/[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/g, "ID"),
  )

const byName = (items, nameOf) => ({ ...Object.groupBy(items, nameOf) })

/** The runtime moves a schema's limits to the end of its description, as in `{minimum: 1}`. This moves them back. */
const withLimitsRestored = (_name, schema) => {
  const [, words, limits] =
    (typeof schema?.description === "string" && /^([^]*?)\s*(\{\w+: .*\})$/.exec(schema.description)) || []
  if (!limits) return schema
  return { ...schema, description: words || undefined, ...JSON.parse(limits.replace(/(\w+): /g, '"$1": ')) }
}

/** The system prompt has a test of its own, line by line. */
const requestOf = ({ body: { tools, messages, ...settings } }) => ({
  ...settings,
  tools: Object.fromEntries(
    tools.map((tool) => [tool.function.name, JSON.parse(JSON.stringify(tool), withLimitsRestored)]),
  ),
  ...byName(messages.slice(1), ({ role }) => role),
})

/** The gateway adds the session's state to some events, and joins the deltas of a reply as it sees fit. */
const eventsOf = (frames) => {
  const events = frames.flatMap(({ event, payload: { stream, data, state, message, stopReason, errorMessage } }) => {
    if (event === "agent") return { stream, ...data }
    return event === "chat" && state !== "delta"
      ? { stream: event, phase: state, message, stopReason, errorMessage }
      : []
  })
  return byName(events, ({ stream, kind, phase }) => [stream, kind, phase].filter(Boolean).join(" "))
}

/** The host takes a field of a result that is left out for zero, false or empty. */
const withoutBlanks = (result) =>
  Object.fromEntries(Object.entries(result).filter(([, value]) => value && value.length !== 0))

export const recordOf = async (lab, side, turn) => {
  const chat = await lab.chat({ model: `${side}-completions/m` })
  const { frames } = await turn(lab, chat)
  const attempt = await until(async () => (await lab.notes(chat.key)).find(({ kind }) => kind === "attempt"))
  const { messagesSnapshot, ...result } = attempt.result
  return {
    given: attempt.given,
    whole: normalized({
      request: lab.model.requests.map(requestOf),
      rows: byName(await lab.stored(chat), ({ role }) => role),
      result: { ...withoutBlanks(result), messagesSnapshot: messagesSnapshot.map(({ role }) => role).join() },
      events: eventsOf(frames),
    }),
  }
}

const isTree = (value) => typeof value === "object" && value !== null

/** Each place where two records part: `-` if ours lacks it, `+` if only ours has it, and `~` if it differs. */
export const differences = (builtin, ours, path = []) => {
  if (builtin === ours) return []
  if (isTree(builtin) && isTree(ours)) {
    return [...new Set([builtin, ours].flatMap(Object.keys))].flatMap((name) =>
      differences(builtin[name], ours[name], [...path, Array.isArray(builtin) ? "*" : name]),
    )
  }
  const sign = ours === undefined ? "-" : builtin === undefined ? "+" : "~"
  return [{ place: `${sign} ${path.join(".")}`, builtin, ours }]
}
