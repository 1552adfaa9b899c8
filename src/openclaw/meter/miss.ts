import { minutesBetween, shortLife } from "../../domain/cache/Rhythm.ts"
import { inputOf } from "../../domain/turn/Usage.ts"
import type { LedgerLine } from "./LedgerLine.ts"
import * as words from "./words.ts"

/** No provider caches a shorter request. */
const shortest = 1024

const changes = [
  ["tools", "the tools changed, as they do with the sender"],
  ["instructions", "the instructions changed, as they do with a workspace file or the channel"],
  ["effort", "the think level changed"],
] as const

/** Why a turn's first call found little in the cache, by its chat's earlier lines. Undefined if it found what it could. */
export const whyMissed = (call: LedgerLine, earlier: ReadonlyArray<LedgerLine>): string | undefined => {
  if (!call.usage) return undefined
  // A call with no marks leaves nothing in the cache.
  const calls = earlier.filter(({ usage, kind, cacheMinutes }) => usage && kind !== "title" && cacheMinutes !== 0)
  const last = calls.findLast(({ kind }) => kind !== "compaction" && kind !== "memory")
  const sent = inputOf(call.usage)
  if (call.usage.cacheRead >= 0.8 * Math.min(sent, last?.usage ? inputOf(last.usage) : sent)) return undefined

  if (sent < shortest) return call.usage.cacheRead > 0 ? undefined : "the request is too short to be cached"
  if (call.cacheMinutes === 0)
    return call.background ? "no later call would have read it in time" : "cacheRetention is none"
  if (!last) return "it was the chat's first call"
  if (last.model !== call.model) return `the model was ${last.model} before`
  if (calls.slice(calls.indexOf(last)).some(({ kind }) => kind === "compaction")) return "the chat was summarized"
  const pause = minutesBetween(last.at.getTime(), call.at.getTime())
  const passed = `${words.counted(Math.round(pause), "minute")} had passed`
  if (last.cacheMinutes && pause > last.cacheMinutes) return `${passed}, and the cache lasts ${last.cacheMinutes}`
  const changed = changes.find(([part]) => last.setup && call.setup && last.setup[part] !== call.setup[part])
  if (changed) return changed[1]
  return pause > shortLife
    ? `${passed}, and the provider may have dropped it`
    : "an earlier message changed, or the provider dropped it"
}
