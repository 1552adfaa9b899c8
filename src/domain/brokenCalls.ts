import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Schema from "effect/Schema"
import { parseJson } from "./parseJson.ts"
import type { SdkEvent } from "./Signal.ts"

// The runtime reports arguments that are not JSON as `{}`, and on the Messages wire even runs the tool with that.
// For JSON that is no object, such as `null`, it reports no reply at all, and still runs the reply's other calls.
// Only its deltas show in time what the model wrote.

const isCallDelta = Schema.is(
  Schema.Struct({ toolCallId: Schema.String, toolName: Schema.optional(Schema.String), inputDelta: Schema.String }),
)
const isTextDelta = Schema.is(Schema.Struct({ deltaContent: Schema.String }))
const hasCalls = Schema.is(
  Schema.Struct({
    toolRequests: Schema.NonEmptyArray(
      Schema.Struct({ toolCallId: Schema.String, arguments: Schema.optional(Schema.Unknown) }),
    ),
  }),
)

/** Empty arguments as a model may write them, or the start of them, since a delta may be late. */
const saysNothing = /^\s*"?(\{\s*(\}"?)?)?\s*$/

const actsOnReply = /^(tool\.execution_complete|\w+\.requested|hook\.start)$/

export const argumentsIn = (json: string): Record<string, unknown> =>
  Option.getOrElse(Option.filter(parseJson(json), Predicate.isObject), () => ({}))

/** Takes one session's events in order. It marks each such call as `broken`, and makes up for a reply that is left out. */
export const makeCallMender = (pass: (event: SdkEvent) => void): ((event: SdkEvent) => void) => {
  const written = new Map<string, { name: string; json: string }>()
  let deltas: Array<unknown> = []
  let reported = false

  const report = (data: unknown) => {
    reported = true
    if (!hasCalls(data)) return pass({ type: "assistant.message", data })
    const toolRequests = data.toolRequests.map((call) => {
      const isLost = JSON.stringify(call.arguments ?? {}) === "{}"
      return isLost && !saysNothing.test(written.get(call.toolCallId)?.json ?? "") ? { ...call, broken: true } : call
    })
    pass({ type: "assistant.message", data: { ...data, toolRequests } })
  }

  const reportLeftOut = () => {
    if (![...written.values()].some(({ json }) => Option.exists(parseJson(json), Predicate.not(Predicate.isObject))))
      return
    const calls = [...written].map(([toolCallId, { name, json }]) => ({
      toolCallId,
      name,
      arguments: argumentsIn(json),
    }))
    const content = deltas.map((delta) => (isTextDelta(delta) ? delta.deltaContent : "")).join("")
    report({ messageId: crypto.randomUUID(), content, toolRequests: calls })
    for (const call of calls) pass({ type: "tool.execution_start", data: { ...call, toolName: call.name } })
  }

  return (event) => {
    const { type, data } = event
    if (type === "assistant.message") return report(data)
    if (type === "assistant.message_delta") deltas.push(data)
    else if (type === "assistant.tool_call_delta" && isCallDelta(data)) {
      const { name = data.toolName ?? "", json = "" } = written.get(data.toolCallId) ?? {}
      written.set(data.toolCallId, { name, json: json + data.inputDelta })
    } else if (type === "assistant.turn_end") {
      written.clear()
      deltas = []
      reported = false
    } else if (!reported && actsOnReply.test(type)) reportLeftOut()
    pass(event)
  }
}
