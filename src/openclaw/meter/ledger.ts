import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { appendFileSync, globSync, mkdirSync } from "node:fs"
import { open } from "node:fs/promises"
import { join } from "node:path"
import { messageOf } from "../../domain/failure/messageOf.ts"
import { homeDirOf } from "../account/account.ts"
import type { PluginConfig } from "../config.ts"
import { Refused } from "../host/Host.ts"
import { agents } from "../host/openclaw.ts"
import type { OpenClawConfig } from "../host/types.ts"
import { LedgerLine } from "./LedgerLine.ts"

// A file for each month, which is only ever appended to. One write adds one line, so processes need no lock.

export const ledgerFolderOf = (home: string): string => join(home, "usage")

const fileFor = (date: Date) => `${date.toISOString().slice(0, 7)}.jsonl`

const encode = Schema.encodeSync(Schema.fromJsonString(LedgerLine))
const decode = Schema.decodeUnknownOption(Schema.fromJsonString(LedgerLine))

/** A line that cannot be written is logged, and the turn goes on. */
export const append = (home: string, line: LedgerLine): Effect.Effect<void> =>
  Effect.try({
    try: () => {
      mkdirSync(ledgerFolderOf(home), { recursive: true, mode: 0o700 })
      // The line break comes first, so that a line which a full disk has torn does not take the next one with it.
      appendFileSync(join(ledgerFolderOf(home), fileFor(line.at)), `\n${encode(line)}`, { mode: 0o600 })
    },
    catch: messageOf,
  }).pipe(Effect.catch((cause) => Effect.logWarning(`A model call's cost could not be stored: ${cause}`)))

/**
 * The lines from a date on, oldest first. With `naming`, only those that have one of these texts. Torn lines are
 * skipped.
 */
export const read = (home: string, from: Date, naming = [""]): Effect.Effect<Array<LedgerLine>, Refused> =>
  Effect.tryPromise({
    try: async () => {
      const lines: Array<LedgerLine> = []
      const files = globSync("*.jsonl", { cwd: ledgerFolderOf(home) }).filter((name) => name >= fileFor(from))
      for (const name of files.toSorted()) {
        for await (const text of (await open(join(ledgerFolderOf(home), name))).readLines()) {
          const line = naming.some((word) => text.includes(word)) && Option.getOrUndefined(decode(text))
          if (line && line.at >= from) lines.push(line)
        }
      }
      return lines
    },
    catch: (cause) => new Refused({ message: `The costs cannot be read. Check the folder: ${messageOf(cause)}` }),
  })

/** The same from every agent's ledger. */
export const readAll = (
  { config = {}, agentId }: { readonly config?: OpenClawConfig | undefined; readonly agentId?: string | undefined },
  plugin: PluginConfig,
  from: Date,
  naming: Array<string>,
): Effect.Effect<Array<LedgerLine>, Refused> => {
  const homes = new Set([agentId, ...agents.ids(config)].map((id) => homeDirOf({ config, agentId: id }, plugin)))
  return Effect.map(
    Effect.forEach(homes, (home) => read(home, from, naming)),
    (lines) => lines.flat(),
  )
}
