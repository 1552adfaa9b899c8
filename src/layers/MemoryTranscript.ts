import { takeWhile } from "effect/Array"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { randomUUID } from "node:crypto"
import { type Conversation, keyOf } from "../domain/history/Binding.ts"
import { listed, matching } from "../domain/history/queries.ts"
import type { Entry } from "../domain/history/Row.ts"
import { Transcript } from "../services/Transcript.ts"

interface Log {
  readonly conversation: Conversation
  readonly revision: string
  readonly entries: Map<string, Entry>
}

const make = Effect.sync(() => {
  const logs = new Map<string, Log>()

  const start = (conversation: Conversation, kept: ReadonlyArray<Entry> = []) => {
    const log = { conversation, revision: randomUUID(), entries: new Map(kept.map((entry) => [entry.id, entry])) }
    logs.set(keyOf(conversation), log)
    return log
  }
  const logOf = (conversation: Conversation) => logs.get(keyOf(conversation)) ?? start(conversation)

  const pageFrom = (conversation: Conversation, position: number) => {
    const { revision, entries } = logOf(conversation)
    return { entries: [...entries.values().drop(position)], cursor: { revision, position: String(entries.size) } }
  }
  const all = (conversation: Conversation) => [...(logs.get(keyOf(conversation))?.entries.values() ?? [])]

  return Transcript.of({
    read: (conversation) => Effect.sync(() => pageFrom(conversation, 0)),
    since: (conversation, { revision, position }) =>
      Effect.sync(() =>
        revision === logOf(conversation).revision ? pageFrom(conversation, Number(position)) : undefined,
      ),
    append: (conversation, group) =>
      Effect.sync(() => {
        const { entries } = logOf(conversation)
        for (const { key: id, ...rest } of group) if (!entries.has(id)) entries.set(id, { id, ...rest })
        return group.map(({ key }) => key)
      }),
    clear: (conversation) => Effect.sync(() => void logs.delete(keyOf(conversation))),
    entries: (conversation, query) => Effect.sync(() => matching(all(conversation), query)),
    truncate: (conversation, entry) =>
      Effect.sync(
        () =>
          void start(
            conversation,
            takeWhile(all(conversation), ({ id }) => id !== entry),
          ),
      ),
    list: (home, query) =>
      Effect.sync(() => {
        const own = [...logs.values()].filter((log) => log.conversation.home === home && log.entries.size > 0)
        return listed(
          own.map(({ conversation }) => ({ id: conversation.id, at: all(conversation).at(-1)?.at ?? 0 })),
          query,
        )
      }),
  })
})

/** Transcripts that last as long as the layer. */
export const layer: Layer.Layer<Transcript> = Layer.effect(Transcript, make)
