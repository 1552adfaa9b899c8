// The smallest store of your own: a `Transcript` in a Map. Use it with `Layer.provide(Copilot.layer(), MyTranscript)`.
import { Array, Effect, Layer } from "effect"
import * as Copilot from "openclaw-copilot-effect"

const logs = new Map<string, Copilot.Conversation & { revision: string; entries: Array<Copilot.Entry> }>()
const nameOf = ({ home, id }: Copilot.Conversation) => JSON.stringify([home, id])

const logOf = (conversation: Copilot.Conversation) => {
  const log = logs.get(nameOf(conversation)) ?? { ...conversation, revision: crypto.randomUUID(), entries: [] }
  logs.set(nameOf(conversation), log)
  return log
}

const pageOf = (conversation: Copilot.Conversation, from: number): Copilot.Page => {
  const { revision, entries } = logOf(conversation)
  return { entries: entries.slice(from), cursor: { revision, position: String(entries.length) } }
}

const newestFirst = (a: Copilot.ListedConversation, b: Copilot.ListedConversation) =>
  b.at - a.at || a.id.localeCompare(b.id)

export const MyTranscript = Layer.succeed(Copilot.Transcript, {
  read: (conversation) => Effect.sync(() => pageOf(conversation, 0)),
  since: (conversation, { revision, position }) =>
    Effect.sync(() => (revision === logOf(conversation).revision ? pageOf(conversation, Number(position)) : undefined)),
  append: (conversation, group) =>
    Effect.sync(() => {
      const { entries } = logOf(conversation)
      for (const { key: id, ...rest } of group)
        if (!entries.some((entry) => entry.id === id)) entries.push({ id, ...rest })
      return group.map(({ key }) => key)
    }),
  clear: (conversation) => Effect.sync(() => void logs.delete(nameOf(conversation))),
  truncate: (conversation, entry) =>
    Effect.sync(() => {
      const log = logOf(conversation)
      log.entries = Array.takeWhile(log.entries, ({ id }) => id !== entry)
      log.revision = crypto.randomUUID()
    }),
  entries: (conversation, { turnId, before, limit = Infinity }) =>
    Effect.sync(() => {
      const { entries } = logOf(conversation)
      const end = before === undefined ? entries.length : entries.findIndex(({ id }) => id === before)
      return entries.filter((entry, at) => at < end && (turnId === undefined || entry.turnId === turnId)).slice(-limit)
    }),
  list: (home, { prefix, after, limit }) =>
    Effect.sync(() =>
      [...logs.values()]
        .filter((log) => log.home === home && log.id.startsWith(prefix) && log.entries.length > 0)
        .map(({ id, entries }) => ({ id, at: entries.at(-1)?.at ?? 0 }))
        .filter((each) => !after || newestFirst(after, each) < 0)
        .sort(newestFirst)
        .slice(0, limit),
    ),
})
