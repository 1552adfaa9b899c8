import type { Entry, Row, ToolCall } from "../../domain/history/Row.ts"
import { isSilentReply } from "../host/conventions.ts"
import { asArguments } from "./messages.ts"

// As on the built-in runtime, a heartbeat that told nobody anything is left out of later requests.

/** What the host stores in place of the prompt of a heartbeat, or of a wake for an event. */
export const isWake = (text: string | undefined): boolean =>
  /(^|\n)\[OpenClaw (heartbeat poll|exec completion|cron wake|session event)\](\nDisable automatic .*)?$/.test(
    text?.trim() ?? "",
  )

/** The host drops a reply that has the older token at either end, and no more than this besides. */
const longestAcknowledgment = 300

const acknowledges = (text: string) => {
  const rest = text.trim().replace(/^\W*HEARTBEAT_OK\b|\bHEARTBEAT_OK\W*$/g, "")
  return isSilentReply(text) || (rest !== text.trim() && rest.trim().length <= longestAcknowledgment)
}

/** Tool search has the tool's name and its arguments inside its own. */
const unwrapped = ({ name, arguments: given }: ToolCall) => {
  const { id, args } = asArguments(given)
  const isDispatch = /^(tool_call|dispatch_action)$/.test(name)
  return { name: isDispatch ? String(id).replace(/^.*:/, "") : name, args: asArguments(isDispatch ? args : given) }
}

const wasSilent = (rows: ReadonlyArray<Row>) => {
  const replies = rows.filter((row) => row.role === "assistant")
  const calls = replies.flatMap(({ toolCalls }) => toolCalls).map(unwrapped)
  const responses = calls.filter(({ name }) => name === "heartbeat_respond")
  if (calls.some(({ name }) => name === "message") || responses.some(({ args }) => args["notify"])) return false
  return responses.length > 0 || replies.every(({ text, toolCalls }) => toolCalls.length > 0 || acknowledges(text))
}

/** The ids of the silent heartbeats' entries. The one whose prompt is `running` is not over. */
export const silentHeartbeats = (entries: ReadonlyArray<Entry>, running: string | undefined): Set<string> => {
  const turns: Array<Array<Entry>> = []
  for (const entry of entries) {
    if (entry.row.role === "user" || entry.row.role === "summary") turns.push([entry])
    else turns.at(-1)?.push(entry)
  }
  const silent = turns.filter(
    ([prompt, ...rest]) =>
      prompt?.row.role === "user" &&
      prompt.id !== running &&
      isWake(prompt.row.text) &&
      wasSilent(rest.map(({ row }) => row)),
  )
  return new Set(silent.flat().flatMap(({ id }) => id || []))
}
