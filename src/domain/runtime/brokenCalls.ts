import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import { parseJson } from "../json/parseJson.ts"
import type { Reply, Signal } from "./Signal.ts"

// The runtime reports arguments that are not JSON as `{}`, and on the Messages wire even runs the tool with that.
// For JSON that is no object, such as `null`, it reports no reply at all, and still runs the reply's other calls.
// Only its deltas show in time what the model wrote.

/** Empty arguments as a model may write them, or the start of them, since a delta may be late. */
const saysNothing = /^\s*"?(\{\s*(\}"?)?)?\s*$/

export const argumentsIn = (json: string): Record<string, unknown> =>
  Option.getOrElse(Option.filter(parseJson(json), Predicate.isObject), () => ({}))

/** Takes one session's signals in order. It names each such call as `broken`, and makes up for a reply that is left out. */
export const makeCallMender = (pass: (signal: Signal) => void): ((signal: Signal) => void) => {
  const written = new Map<string, { name: string; json: string }>()
  let [text, reported] = ["", false]

  const report = (reply: Reply) => {
    reported = true
    const lost = reply.toolCalls.filter((call) => JSON.stringify(call.arguments) === "{}").map(({ id }) => id)
    pass({ ...reply, broken: lost.filter((id) => !saysNothing.test(written.get(id)?.json ?? "")) })
  }

  const reportLeftOut = () => {
    const isNoObject = (json: string) => Option.exists(parseJson(json), Predicate.not(Predicate.isObject))
    if (!written.values().some(({ json }) => isNoObject(json))) return
    const toolCalls = [...written].map(([id, { name, json }]) => ({ id, name, arguments: argumentsIn(json) }))
    report({ _tag: "Message", messageId: crypto.randomUUID(), text, toolCalls, opaque: {} })
    for (const call of toolCalls) pass({ _tag: "ToolStarted", call })
  }

  return (signal) => {
    if (signal._tag === "Message") return report(signal)
    if (signal._tag === "Delta") text += signal.delta
    else if (signal._tag === "CallDelta") {
      const { name = signal.name, json = "" } = written.get(signal.id) ?? {}
      written.set(signal.id, { name, json: json + signal.json })
    } else if (signal._tag === "RoundEnded") {
      written.clear()
      ;[text, reported] = ["", false]
    } else if (!reported && (signal._tag === "Acting" || signal._tag === "ToolClosed")) reportLeftOut()
    pass(signal)
  }
}
