import type { Binding } from "./Binding.ts"
import type { Entry, KeyedRow, Row } from "./Row.ts"

export type RebuildReason = "new" | "cut" | "incompatible" | "far-behind" | "damaged"

export type Plan =
  /** `missed` is what happened without this session. If there is any, the session catches up on it. */
  | {
      readonly _tag: "Reuse" | "Resume"
      readonly id: string
      readonly lastMessage: string
      readonly missed: ReadonlyArray<Row>
    }
  | { readonly _tag: "Rebuild"; readonly reason: RebuildReason }

export interface Situation {
  readonly bound: Binding["session"]
  readonly wanted: { readonly fingerprint: string; readonly variant: string; readonly setup: string }
  /** The session that this process has open on the runtime at hand. */
  readonly live: { readonly id: string; readonly lastMessage: string; readonly setup: string } | undefined
  /** Undefined if the transcript no longer holds all that the session has seen. */
  readonly missed: ReadonlyArray<Row> | undefined
  readonly fits: (rows: ReadonlyArray<Row>) => boolean
}

/** The one decision on how a conversation goes on. */
export const decide = ({ bound, wanted, live, missed, fits }: Situation): Plan => {
  if (!bound) return { _tag: "Rebuild", reason: "new" }
  if (!missed) return { _tag: "Rebuild", reason: "cut" }
  if (bound.fingerprint !== wanted.fingerprint || bound.variant !== wanted.variant) {
    return { _tag: "Rebuild", reason: "incompatible" }
  }
  if (!fits(missed)) return { _tag: "Rebuild", reason: "far-behind" }
  const current = live?.id === bound.id && live.lastMessage === bound.lastMessage && live.setup === wanted.setup
  return { _tag: current ? "Reuse" : "Resume", id: bound.id, lastMessage: bound.lastMessage, missed }
}

export interface Reconciled {
  /** Entries that someone else wrote. */
  readonly foreign: ReadonlyArray<Entry>
  /** Groups that the transcript still lacks. */
  readonly owed: ReadonlyArray<ReadonlyArray<KeyedRow>>
}

/** Holds the entries after a binding's cursor against the binding. Undefined if some were cut away. */
export const reconcile = (binding: Binding, entries: ReadonlyArray<Entry>): Reconciled | undefined => {
  const present = new Set(entries.map((entry) => entry.id))
  if (!binding.seen.every((id) => present.has(id))) return undefined

  const foreign = entries.filter((entry) => !binding.seen.includes(entry.id))
  // A message that we failed to write may be there after all: a host stores the prompt and the reply itself.
  const owed = binding.unwritten.filter(([first, ...rest]) => {
    const twin = foreign.findIndex(
      ({ row }) => rest.length === 0 && row.role === first?.row.role && row.text.trim() === first.row.text.trim(),
    )
    if (twin >= 0) foreign.splice(twin, 1)
    return twin < 0
  })
  return { foreign, owed }
}

/** Puts the runtime's summary in place of the entries it covers, if it is still valid. */
export const fromSummary = (
  summary: Binding["summary"],
  entries: ReadonlyArray<Entry>,
): ReadonlyArray<Entry> | undefined => {
  const from = entries.findIndex((entry) => entry.id === summary?.entry)
  return summary && from >= 0
    ? [{ id: "", row: { role: "summary", text: summary.text } }, ...entries.slice(from)]
    : undefined
}
