import type { Binding } from "./Binding.ts"
import type { Entry, KeyedRow, Row } from "./Row.ts"

/** What a session was opened for. */
export interface Stamp {
  /** Account, model and endpoint. */
  readonly fingerprint: string
  /** What else a session cannot change once it is open. */
  readonly variant: string
  readonly summary: string | undefined
}

/** Each cause of a rebuild: the reason that metrics give, and the words that the log does. */
export const causes = {
  unsettled: ["new", "its last turn was stopped, failed, ran elsewhere or was a heartbeat"],
  closed: ["new", "its session is not open in this process"],
  cut: ["cut", "the transcript was cut"],
  elsewhere: ["far-behind", "the conversation went on elsewhere"],
  model: ["incompatible", "the model, the account or the endpoint changed"],
  variant: ["incompatible", "the history epoch or a fixed setting changed"],
  summary: ["incompatible", "there is a new summary"],
  full: ["far-behind", "the model's window is full"],
  cold: ["new", "the provider's cache has gone cold"],
  goesOn: ["far-behind", "the turn goes on from its stored rows"],
  refused: ["damaged", "the runtime refused the session's new config"],
} as const
export type Cause = keyof typeof causes

export interface Situation {
  /** The id of the session that the last turn ended well on. */
  readonly bound: string | undefined
  readonly wanted: Stamp
  /** The session that this process has open. */
  readonly live: (Stamp & { readonly id: string }) | undefined
  /** What the transcript has gained without that session. Undefined if it has lost something. */
  readonly missed: ReadonlyArray<Row> | undefined
}

/** Why the live session cannot take the next turn. Undefined if it can. */
export const causeToRebuild = ({ bound, wanted, live, missed }: Situation): Cause | undefined => {
  if (bound === undefined) return "unsettled"
  if (!missed) return "cut"
  if (!live) return "closed"
  if (live.id !== bound || missed.length > 0) return "elsewhere"
  if (live.fingerprint !== wanted.fingerprint) return "model"
  if (live.variant !== wanted.variant) return "variant"
  return live.summary === wanted.summary ? undefined : "summary"
}

/**
 * Whether the rows that follow a prompt are an earlier try of its turn. Those that we did not write ourselves may be
 * another turn's, so they count only if they have a tool's result and end before a reply.
 */
export const isEarlierTry = (rows: ReadonlyArray<Row>, areOurs: boolean): boolean => {
  const last = rows.at(-1)
  if (areOurs) return last !== undefined
  return rows.some(({ role }) => role === "tool") && (last?.role !== "assistant" || last.aborted === true)
}

export interface Reconciled {
  /** Entries that someone else wrote. */
  readonly foreign: ReadonlyArray<Entry>
  /** Groups that the transcript still lacks. */
  readonly owed: ReadonlyArray<ReadonlyArray<KeyedRow>>
}

/** Compares the entries after a binding's cursor with the binding. Undefined if some were cut away. */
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
