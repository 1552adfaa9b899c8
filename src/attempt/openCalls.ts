import * as Option from "effect/Option"
import { randomUUID } from "node:crypto"
import { withAsked } from "../domain/Binding.ts"
import { type Waiting, waitingAmong, waits } from "../domain/OpenCalls.ts"
import type { ToolCall } from "../domain/Row.ts"
import type { Tool } from "../domain/Tool.ts"
import type { Claim } from "../services/Bindings.ts"
import type { Holder } from "../services/Sessions.ts"

const notAnObject = "The arguments are not a valid JSON object, so the tool did not run."

/**
 * Keeps broken calls, and those that wait for the caller, from running. The runtime cannot leave a call open, so it is
 * given a result that ends its run. The turn hears nothing of that result, and the session is given up with it.
 */
export const withOpenCalls = <R>(holder: Holder, claim: Claim, tools: ReadonlyArray<Tool<R>> = []): Holder => {
  const guarded = new Set(tools.flatMap(({ name, needsApproval }) => (needsApproval ? name : [])))
  /** The calls of the newest reply whose arguments are wrong, each with what the model is told about it. */
  const refused = new Map<string, string>()
  /** The calls of the newest reply that wait for the caller, by the ids that the runtime gave them. */
  let waiting: Waiting | undefined
  const isOpen = (id: string) => waiting !== undefined && waits(waiting, id)

  /** A check that throws will do so again when the tool runs, where it is logged. */
  const flawIn = Option.liftThrowable((call: ToolCall) =>
    tools.find(({ name, needsApproval }) => needsApproval && name === call.name)?.check?.(call.arguments),
  )

  // Some servers number each reply's calls from 0. A decision that is sent twice would then approve the next call too.
  const [asked, suffix] = [new Set(claim.get().asked), randomUUID().slice(0, 8)]
  const withOwnIds = (calls: ReadonlyArray<ToolCall>) =>
    calls.map((call) =>
      guarded.has(call.name) && asked.has(call.id) && !refused.has(call.id)
        ? { ...call, id: `${call.id}_${suffix}` }
        : call,
    )

  return {
    ...holder,
    signal: (signal) => {
      if (signal?._tag === "Message") {
        refused.clear()
        for (const call of signal.toolCalls) {
          const flaw = signal.broken?.includes(call.id) ? notAnObject : Option.getOrUndefined(flawIn(call))
          if (flaw !== undefined) refused.set(call.id, flaw)
        }
        const sound = (calls: ReadonlyArray<ToolCall>) => calls.filter(({ id }) => !refused.has(id))
        waiting = waitingAmong(sound(signal.toolCalls), tools)
        if (waiting?.pending) claim.update(withAsked(waiting.pending))
        const toolCalls = withOwnIds(signal.toolCalls)
        return holder.signal({ ...signal, toolCalls, waiting: waitingAmong(sound(toolCalls), tools) })
      }
      const call = signal?._tag === "ToolStarted" ? signal.call.id : signal?._tag === "ToolClosed" && signal.callId
      return holder.signal(call && isOpen(call) ? undefined : signal)
    },
    sent: (message) => {
      if (message.role === "assistant") holder.sent({ ...message, toolCalls: withOwnIds(message.toolCalls) })
      else if (message.role !== "tool" || !isOpen(message.callId)) holder.sent(message)
    },
    callTool: async (call) => {
      const flaw = refused.get(call.id)
      if (flaw !== undefined) return { text: flaw, isError: true }
      if (isOpen(call.id)) return { text: "This call waits for a decision.", endsTurn: true }
      // A sub-agent's call is in no reply of the turn, so it could never be resumed.
      if (guarded.has(call.name)) return { text: "Only the main agent may call this tool.", isError: true }
      return holder.callTool(call)
    },
  }
}
