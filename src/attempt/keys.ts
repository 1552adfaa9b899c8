import type * as Clock from "effect/Clock"
import { randomUUID } from "node:crypto"
import { type KeyedRow, keyer, nameOfRow, type Row } from "../domain/Row.ts"
import { isFinalReply } from "../domain/storedResult.ts"

/** Gives one run of a turn its rows' keys. A store holds each key once, so the keys decide what is stored again. */
export const makeKeys = (conversation: string, turnId: string, clock: Clock.Clock) => {
  let keyed = keyer(conversation, turnId)
  let earlierRun: Array<string> = []

  /** From here every row is stored, even one that repeats an earlier run's to the letter. */
  const afresh = () => {
    keyed = keyer(conversation, `${turnId}:${randomUUID()}`)
    earlierRun = []
  }

  const one = (given: Row): KeyedRow => {
    const { key } = keyed(given)
    const result = isFinalReply(given) && given.text && given.result && { ...given.result, replyKey: key }
    return { key, row: result ? { ...given, result } : given, turnId, at: clock.currentTimeMillisUnsafe() }
  }

  return {
    one,
    afresh,
    /** This run stores nothing while it repeats these rows. Once it departs from them, all the rest follows them. */
    follow: (rows: ReadonlyArray<Row>) => void (earlierRun = rows.map(nameOfRow)),
    group: (rows: ReadonlyArray<Row>): Array<KeyedRow> => {
      const expected = earlierRun.splice(0, rows.length)
      if (expected.length > 0 && rows.some((row, index) => nameOfRow(row) !== expected[index])) afresh()
      return rows.map(one)
    },
  }
}
