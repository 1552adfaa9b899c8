import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import { join, sep } from "node:path"
import { shortDigest } from "../digest.ts"
import type { Conversation } from "../history/Binding.ts"
import type { Agent } from "./Agent.ts"

/** Where a conversation's large outputs are kept for the model to read. */
export const outputFolderOf = ({ home, id }: Conversation): string => join(home, "outputs", shortDigest(id))

/** The runtime saves a large output in this folder of a session, which no program can see. */
export const savedByRuntime = /\/copilot-session\/temp\/(?=\d+-copilot-tool-output-)/g

/** Each text of plain data as the model, the transcript and a file may have it: with real paths, and with no secret. */
export function asShown<Data>(agent: Agent, data: Data): Data
export function asShown(agent: Agent, data: unknown): unknown {
  if (Array.isArray(data)) return data.map((item: unknown) => asShown(agent, item))
  if (Predicate.isObject(data)) return Record.map(data, (field) => asShown(agent, field))
  if (typeof data !== "string") return data
  const masked = agent.secrets.reduce((text, secret) => text.replaceAll(secret, "<redacted>"), data)
  return masked.replace(savedByRuntime, () => agent.outputFolder + sep)
}
