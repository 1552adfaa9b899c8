import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { randomUUID } from "node:crypto"
import { type Conversation, keyOf } from "../domain/Binding.ts"
import type { Row } from "../domain/Row.ts"
import { Transcript } from "../services/Transcript.ts"

const make = Effect.sync(() => {
  const logs = new Map<string, { readonly revision: string; readonly rows: Map<string, Row> }>()

  const logOf = (conversation: Conversation) => {
    const log = logs.get(keyOf(conversation)) ?? { revision: randomUUID(), rows: new Map<string, Row>() }
    logs.set(keyOf(conversation), log)
    return log
  }

  const pageFrom = (conversation: Conversation, position: number) => {
    const { revision, rows } = logOf(conversation)
    const entries = [...rows.entries().drop(position)].map(([id, row]) => ({ id, row }))
    return { entries, cursor: { revision, position: String(rows.size) } }
  }

  return Transcript.of({
    read: (conversation) => Effect.sync(() => pageFrom(conversation, 0)),
    since: (conversation, { revision, position }) =>
      Effect.sync(() =>
        revision === logOf(conversation).revision ? pageFrom(conversation, Number(position)) : undefined,
      ),
    append: (conversation, group) =>
      Effect.sync(() => {
        const { rows } = logOf(conversation)
        for (const { key, row } of group) if (!rows.has(key)) rows.set(key, row)
        return group.map(({ key }) => key)
      }),
    clear: (conversation) => Effect.sync(() => void logs.delete(keyOf(conversation))),
  })
})

/** Transcripts that last as long as the layer. */
export const layer: Layer.Layer<Transcript> = Layer.effect(Transcript, make)
