import { globSync, statSync } from "node:fs"
import { join } from "node:path"
import { listed, type ListedConversation, type ListQuery } from "../../domain/history/queries.ts"
import { conversationIn } from "./transcriptLines.ts"

/** A file's name is the hash of its conversation's id, so what is known of a name stays true. */
const idsByName = new Map<string, string>()
const namesKept = 100_000

/** The files' times give the order. Only those files are opened that may be on the page. */
export const listFiles = (home: string, query: ListQuery): Array<ListedConversation> => {
  const folder = join(home, "transcripts")
  const newestFirst = globSync("*.jsonl", { cwd: folder })
    .filter((name) => idsByName.get(name)?.startsWith(query.prefix) ?? true)
    .flatMap((name) => {
      const at = statSync(join(folder, name), { throwIfNoEntry: false })?.mtime.getTime()
      return at === undefined || at > (query.after?.at ?? at) ? [] : { name, at }
    })
    .toSorted((a, b) => b.at - a.at)

  const found: Array<ListedConversation> = []
  for (const { name, at } of newestFirst) {
    if (found.length >= query.limit && at !== found.at(-1)?.at) break
    const id = conversationIn(join(folder, name))
    if (id === undefined) continue
    if (idsByName.size < namesKept) idsByName.set(name, id)
    found.push(...listed([{ id, at }], query))
  }
  return listed(found, query)
}
