import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { globSync } from "node:fs"
import { join } from "node:path"
import { partsOfKey } from "../../domain/history/rowKeys.ts"
import { parseJson } from "../../domain/json/parseJson.ts"
import { codeOf } from "./disk.ts"
import { sizeOf, textAt, unreadable } from "./transcriptLines.ts"

/** A file is named by a hash. Its header or a row's key tells its conversation, even if the rest is damaged. */
const conversationNamedIn = (text: string) => {
  const [, field, json = ""] = /"(conversation|key)": ?("(?:[^"\\]|\\.)*")/.exec(text) ?? []
  const value = Option.getOrUndefined(parseJson(json))
  if (typeof value !== "string") return undefined
  return field === "key" ? partsOfKey(value).conversation : value
}

const conversationOf = (path: string) => {
  try {
    for (const bytes of [2 ** 12, 2 ** 24]) {
      const id = conversationNamedIn(textAt(path, 0, Math.min(bytes, sizeOf(path))))
      if (id !== undefined) return id
    }
  } catch (error) {
    if (codeOf(error) !== "ENOENT") throw error
  }
  return undefined
}

/** The conversations with this prefix that have a file of this kind, or a draft of one. */
export const storedIdsIn = (folder: string, extension: string) => (home: string, prefix: string) =>
  Effect.try({ try: () => globSync(`${folder}/*.${extension}{,.new}`, { cwd: home }), catch: unreadable }).pipe(
    Effect.flatMap(
      Effect.forEach((name) => Effect.try({ try: () => conversationOf(join(home, name)), catch: unreadable })),
    ),
    Effect.map((ids) => ids.flatMap((id) => (id?.startsWith(prefix) ? id : []))),
  )
