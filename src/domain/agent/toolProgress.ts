import type { ToolCall } from "../history/Row.ts"
import type { Signal } from "../runtime/Signal.ts"

/** Takes one session's signals in order, and gives what Copilot's own tools report while they work as `ToolProgressed`. */
export const makeProgressReader = (): ((signal: Signal) => Signal | undefined) => {
  /** A command or a sub-agent may go on after its call has ended. */
  const calls = new Map<string, { readonly call: ToolCall; shown: string }>()

  return (signal) => {
    if (signal._tag === "ToolStarted") calls.set(signal.call.id, { call: signal.call, shown: "" })
    if (signal._tag === "Idle") calls.clear()
    if (signal._tag !== "ToolOutput") return signal
    const known = calls.get(signal.callId)
    if (!known) return undefined
    // A command reports all of its output each time, or the end of it once that is long.
    const text = signal.text.slice(signal.text.startsWith(known.shown) ? known.shown.length : 0)
    if (signal.repeats) known.shown = signal.text
    return text ? { _tag: "ToolProgressed", call: known.call, text } : undefined
  }
}
