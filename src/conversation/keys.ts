import type * as Clock from "effect/Clock"
import { randomUUID } from "node:crypto"
import { shortDigest } from "../domain/digest.ts"
import { imagesOf } from "../domain/history/Message.ts"
import type { KeyedRow, Row, UserRow } from "../domain/history/Row.ts"
import { keyer, nameOfRow } from "../domain/history/rowKeys.ts"
import { isFinalReply } from "../domain/turn/Start.ts"

/** A key names a row by its text alone. This tells two apart that differ only in their images. */
const contentOf = (row: Row) =>
  shortDigest(
    nameOfRow(row),
    imagesOf(row).map(({ data }) => data),
  )

/** Gives one run of a turn its rows' keys. A store holds each key once, so the keys decide what is stored again. */
export const makeKeys = (conversation: string, turnId: string, clock: Clock.Clock) => {
  let keyed = keyer(conversation, turnId)
  let earlierRun: Array<string> = []

  /** From here a row is stored even if it repeats an earlier run's to the letter, unless that had the same `name`. */
  const afresh = (name: string = randomUUID()) => {
    keyed = keyer(conversation, `${turnId}:${name}`)
    earlierRun = []
  }

  const one = (given: Row): KeyedRow => {
    const { key } = keyed(given)
    const result = isFinalReply(given) && given.text && given.result && { ...given.result, replyKey: key }
    return { key, row: result ? { ...given, result } : given, turnId, at: clock.currentTimeMillisUnsafe() }
  }

  return {
    afresh,
    /** `earlier` has the rows of the turn's earlier runs. */
    prompt: (prompt: UserRow, earlier: ReadonlyArray<{ readonly row: Row }>) => {
      const twin = earlier.find(({ row }) => row.role === "user" && row.text === prompt.text)
      if (twin && contentOf(twin.row) !== contentOf(prompt)) afresh(contentOf(prompt))
      return one(prompt)
    },
    /**
     * This run stores nothing while it repeats these rows. Once it departs from them, all the rest follows them.
     * The rows after a turn's `otherPrompt` never count as those after its first.
     */
    follow: (rows: ReadonlyArray<Row>, otherPrompt: Row | undefined) => {
      if (otherPrompt) afresh(`${contentOf(otherPrompt)}+`)
      earlierRun = rows.map(contentOf)
    },
    group: (rows: ReadonlyArray<Row>): Array<KeyedRow> => {
      const expected = earlierRun.splice(0, rows.length)
      if (expected.length > 0 && rows.some((row, index) => contentOf(row) !== expected[index])) afresh()
      return rows.map(one)
    },
  }
}
