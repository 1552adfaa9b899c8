import type { Entry } from "./Row.ts"

/** Either the entries of one turn, or the newest `limit` that lie before an entry. */
export interface EntryQuery {
  readonly turnId?: string | undefined
  /** An entry's id. Nothing lies before one that does not exist. */
  readonly before?: string | undefined
  readonly limit?: number | undefined
}

export interface ListedConversation {
  readonly id: string
  /** When it was last written to, in milliseconds since 1970. */
  readonly at: number
}

export interface ListQuery {
  /** How their ids start. */
  readonly prefix: string
  /** The last one of the page before. */
  readonly after: ListedConversation | undefined
  readonly limit: number
}

export const matching = (all: ReadonlyArray<Entry>, { turnId, before, limit = Infinity }: EntryQuery): Array<Entry> => {
  const end = before === undefined ? all.length : all.findIndex(({ id }) => id === before)
  return all
    .slice(0, Math.max(0, end))
    .filter((entry) => turnId === undefined || entry.turnId === turnId)
    .slice(-limit)
}

const inListOrder = (a: ListedConversation, b: ListedConversation) =>
  b.at - a.at || Buffer.compare(Buffer.from(a.id), Buffer.from(b.id))

export const listed = (
  all: ReadonlyArray<ListedConversation>,
  { prefix, after, limit }: ListQuery,
): Array<ListedConversation> =>
  all
    .filter((each) => each.id.startsWith(prefix) && (!after || inListOrder(after, each) < 0))
    .toSorted(inListOrder)
    .slice(0, limit)
