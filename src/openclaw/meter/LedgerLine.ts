import * as Schema from "effect/Schema"
import { Unit } from "../../domain/account/Quota.ts"
import { digest } from "../../domain/digest.ts"
import { Usage } from "../../domain/turn/Usage.ts"

export type Kind = "chat" | "heartbeat" | "cron" | "sub-agent" | "title" | "memory" | "compaction" | "doctor"

/** One model call in the ledger, or a turn that made none. It has no text of a chat, and names one only by a hash. */
export const LedgerLine = Schema.Struct({
  v: Schema.Literal(1),
  at: Schema.DateFromString,
  /** A `Kind`, or one that a later release has added. */
  kind: Schema.String,
  turn: Schema.String,
  chat: Schema.optional(Schema.String),
  /** The chat that started this sub-agent. */
  parent: Schema.optional(Schema.String),
  model: Schema.String,
  auto: Schema.optional(Schema.Boolean),
  byok: Schema.optional(Schema.Boolean),
  usage: Schema.optional(Usage),
  promptLimit: Schema.optional(Schema.Number),
  billed: Schema.optional(Schema.Struct({ unit: Unit, amount: Schema.Number })),
  /** No person was waiting for it. */
  background: Schema.optional(Schema.Boolean),
  cacheMinutes: Schema.optional(Schema.Number),
  /** Digests of what the request started with. A change of one voids the provider's cache. */
  setup: Schema.optional(Schema.Struct({ tools: Schema.String, instructions: Schema.String, effort: Schema.String })),
})
export type LedgerLine = typeof LedgerLine.Type

export const setupOf = (start: { tools: unknown; instructions: string; reasoningEffort: string | undefined }) => ({
  tools: digest(start.tools).slice(0, 8),
  instructions: digest(start.instructions).slice(0, 8),
  effort: start.reasoningEffort ?? "",
})

export interface Total {
  readonly credits: number
  readonly premiumRequests: number
  /** On the subscription. */
  readonly calls: number
  /** The calls for which GitHub gave no figure. */
  readonly unreported: number
}

export const isOnSubscription = ({ byok, usage }: LedgerLine): boolean => !byok && usage !== undefined

export const totalOf = (lines: ReadonlyArray<LedgerLine>): Total => {
  const calls = lines.filter(isOnSubscription)
  // Whole billionths add up exactly.
  const sumIn = (unit: Unit) =>
    calls.reduce((sum, { billed }) => sum + (billed?.unit === unit ? Math.round(billed.amount * 1e9) : 0), 0) / 1e9
  return {
    credits: sumIn("credits"),
    premiumRequests: sumIn("premium-requests"),
    calls: calls.length,
    unreported: calls.filter(({ billed }) => !billed).length,
  }
}

export const amountIn = (unit: Unit, total: Total): number =>
  unit === "credits" ? total.credits : total.premiumRequests

/** The lines of a chat, of its sub-agents, and of theirs. */
export const underChat = (lines: ReadonlyArray<LedgerLine>, chat: string): Array<LedgerLine> => {
  const children = Map.groupBy(lines, ({ parent }) => parent)
  const chats = new Set<string | undefined>([chat])
  for (const each of chats) for (const child of children.get(each) ?? []) if (child.chat) chats.add(child.chat)
  return lines.filter((line) => chats.has(line.chat))
}

/** The unit of the newest bill. */
export const unitOf = (lines: ReadonlyArray<LedgerLine>): Unit | undefined =>
  lines.findLast(({ billed }) => billed)?.billed?.unit
