import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { digest } from "../digest.ts"
import { parseJson } from "../json/parseJson.ts"
import { type Entry, KeyedRow } from "./Row.ts"
import { partsOfKey } from "./rowKeys.ts"

/*
 * The lines of a transcript file: a header, then one line a group. A group starts with its newline, so one that a crash
 * cut short spoils only itself. A key that is written again is dropped on reading, so a write reads nothing.
 */
export const transcriptVersion = 1

export const decodeHeader = Schema.decodeUnknownOption(
  Schema.fromJsonString(
    Schema.Struct({ version: Schema.Number, revision: Schema.String, conversation: Schema.optional(Schema.String) }),
  ),
)

const Stored = Schema.Struct({ ...KeyedRow.fields, sum: Schema.optional(Schema.String) })
const decodeGroup = Schema.decodeUnknownOption(Schema.fromJsonString(Schema.Array(Stored)))

/** A reader looks for the header in this many bytes. */
export const headerBytes = 4096

/** The file's name is a hash, so only this tells which conversation it holds. */
export const headerLine = (revision: string, conversation: string): string => {
  const fits = Buffer.byteLength(JSON.stringify(conversation)) < headerBytes - 100
  return JSON.stringify({ version: transcriptVersion, revision, ...(fits && { conversation }) })
}

export const idOf = (key: string): string => digest(key).slice(0, 16)

const sumOf = (group: ReadonlyArray<KeyedRow>) => digest(group.map(({ row }) => row.text)).slice(0, 8)

export const groupLine = (group: ReadonlyArray<KeyedRow>): string =>
  JSON.stringify(group.map((keyed, index) => (index === 0 ? { ...keyed, sum: sumOf(group) } : keyed)))

/** What a crash leaves: the start of a line, or the zeros of a block that was never written. */
const isTorn = (line: string) =>
  /^(\[\{"key":|\0|\s*$)/.test(line) || (/^[[{]/.test(line) && Option.isNone(parseJson(line)))

/** A line's entries: none for the header or a torn line, and undefined for a line that no transcript has. */
export const entriesIn = (line: string): Array<Entry & { readonly key: string }> | undefined => {
  // Each read after a cursor starts with one, and a failed parse is slow.
  if (line === "") return []
  const group = Option.getOrUndefined(decodeGroup(line))
  if (!group) return Option.isSome(decodeHeader(line)) || isTorn(line) ? [] : undefined
  // A text that was edited by hand makes new entries, so that the model is sent it, and not what we remember.
  const written = group[0]?.sum
  const sum = written && sumOf(group)
  return group.map(({ key, row, at, user, turnId = partsOfKey(key).turnId }) => ({
    key,
    row,
    id: idOf(sum === written ? key : `${key} ${sum}`),
    ...(turnId !== undefined && { turnId }),
    ...(at !== undefined && { at }),
    ...(user !== undefined && { user }),
  }))
}
