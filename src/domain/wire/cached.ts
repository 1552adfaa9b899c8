import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { type CacheRetention, longLife, minutesBetween, shortLife } from "../cache/Rhythm.ts"
import { classify, isUnplaced } from "../failure/classify.ts"
import { readErrorBody } from "../failure/errorBody.ts"
import type { EndpointRefusal } from "../failure/Failure.ts"
import { count, maybe } from "../json/nullable.ts"
import type { Json } from "./Dialect.ts"
import { itemsOf, promptIn } from "./items.ts"
import { withMarks } from "./marks.ts"
import type { MendedCall, ModelRequest } from "./mender.ts"
import { withTail } from "./tail.ts"

/** What we ask of a server for its cache's sake, and the words in which it may refuse each. */
const wishes = {
  longLife: /\bttl\b|cache.?control|anthropic.?beta/i,
  cacheKey: /prompt_cache_key/,
  retention: /prompt_cache_retention/,
  lastTail: /\broles?\b|alternat|message order/i,
}
type Wish = keyof typeof wishes

/** GitHub refuses some requests with no more than "Bad Request", and a strict server may not say which field it means. */
const namesNoField =
  /^\W*$|bad.?request|invalid.(request|body|json)|(unknown|unexpected|unrecogni.ed|unsupported|extra|additional) \w* ?(field|param|arg|propert|input|key)/i

/** What one model's replies have shown. All its conversations share it. */
export interface CacheLessons {
  readonly denied: Set<Wish>
  /** Misses in a row that the long lifetime should have prevented. */
  misses: number
}

/** A conversation's last marked request. */
export interface Warmth {
  last?: { readonly at: number; readonly minutes: number; readonly prefix: string; readonly tokens: number } | undefined
}

/** How one run's requests are to use the cache. */
export interface CachePlan {
  readonly retention: CacheRetention | undefined
  readonly wantsLong: boolean
  /** The run's own messages will be in no later request. A summary and a heartbeat may also find no reader for the rest. */
  readonly passing: "heartbeat" | "flush" | "summary" | undefined
  readonly heartbeatMinutes: number | undefined
  /** What belongs to this turn alone. */
  readonly tail: string | undefined
  /** OpenAI picks a cache by it. */
  readonly key: string | undefined
  /** The same for two requests of which one starts with the other. */
  readonly prefix: string
  readonly warmth: Warmth
}

const decodeUsage = Schema.decodeUnknownOption(
  Schema.Struct({
    message: Schema.Struct({
      usage: Schema.Struct({
        cache_read_input_tokens: count,
        cache_creation_input_tokens: count,
        cache_creation: maybe(Schema.Struct({ ephemeral_5m_input_tokens: count, ephemeral_1h_input_tokens: count })),
      }),
    }),
  }),
)

/** What Claude says of its cache as a reply starts. */
export const cacheUsageIn = (event: Json) =>
  event["type"] === "message_start" ? Option.getOrUndefined(decodeUsage(event))?.message.usage : undefined

/** Models before GPT-5.6, which take a retention of a day. */
const keepsForADay = /^gpt-(4\.1|5(\.[0-5])?)(-|$)/i

/** A model call as the provider's cache serves it best. What the server refuses or ignores is not asked for again. */
export const cached = (
  call: MendedCall,
  request: ModelRequest,
  plan: CachePlan,
  lessons: CacheLessons,
  now: number,
) => {
  const { wire, body: given } = request
  const { retention, passing, tail, key, warmth, heartbeatMinutes = Infinity } = plan
  const items = itemsOf(wire, given)
  const [isAfterTools, { last }] = [promptIn(items) < items.length - 1, warmth]
  const applies: Record<Wish, boolean> = {
    longLife: wire === "messages" && plan.wantsLong && (passing ?? "heartbeat") === "heartbeat",
    cacheKey: wire === "responses" && key !== undefined && retention !== "none",
    retention: wire === "responses" && retention === "long" && keepsForADay.test(String(given["model"])),
    lastTail: wire === "completions" && isAfterTools && tail !== undefined,
  }
  const refused = new Set<Wish>()
  const asks = (wish: Wish) => applies[wish] && !lessons.denied.has(wish) && !refused.has(wish)

  // A write costs a quarter more than plain input, so a passing run makes none that no later call would read.
  const isWarm = !last || minutesBetween(last.at, now) < last.minutes
  const willBeRead = !passing || passing === "flush" || isAfterTools || heartbeatMinutes < shortLife
  const minutes = () => (retention === "none" ? 0 : asks("longLife") ? longLife : isWarm || willBeRead ? shortLife : 0)

  const givesUp = (isBlamed: (wish: Wish) => boolean) => {
    const wish = (["longLife", "cacheKey", "retention", "lastTail"] as const).find((it) => asks(it) && isBlamed(it))
    return wish !== undefined && Boolean(refused.add(wish))
  }
  const mends = (refusal: EndpointRefusal) => {
    const { words } = readErrorBody(refusal.body ?? "")
    if (givesUp((wish) => wishes[wish].test(words)) || call.mends(refusal)) return true
    return isUnplaced(classify(refusal)) && namesNoField.test(words) && givesUp(() => true)
  }

  const onEvent = (event: Json) => {
    const usage = cacheUsageIn(event)
    if (!usage || minutes() === 0) return
    const { cache_read_input_tokens: read, cache_creation_input_tokens: written, cache_creation: booked } = usage
    warmth.last = { at: now, minutes: minutes(), prefix: plan.prefix, tokens: read + written }
    if (minutes() !== longLife || (passing && isAfterTools)) return
    const pause = minutesBetween(last?.at, now)
    if (booked?.ephemeral_1h_input_tokens) lessons.misses = 0
    else if (last?.minutes === longLife && last.prefix === plan.prefix && pause > shortLife && pause < longLife)
      lessons.misses = read < last.tokens / 2 ? lessons.misses + 1 : 0
    const isBookedShort = booked?.ephemeral_5m_input_tokens && !booked.ephemeral_1h_input_tokens
    if (isBookedShort || lessons.misses >= 2) lessons.denied.add("longLife")
  }

  return {
    ...call,
    body: () => {
      const mended = call.body()
      const body = {
        ...(asks("cacheKey") && { prompt_cache_key: key }),
        ...(asks("retention") && { prompt_cache_retention: "24h" }),
        ...(wire === "messages" ? withMarks(mended, { minutes: minutes(), isPassing: Boolean(passing) }) : mended),
      }
      return tail === undefined ? body : withTail(wire, body, tail, applies.lastTail && !asks("lastTail"))
    },
    asksLongLife: () => asks("longLife"),
    /** How long the provider keeps this request, where that is known. */
    minutes: () =>
      wire !== "messages" ? undefined : lessons.denied.has("longLife") ? Math.min(shortLife, minutes()) : minutes(),
    mends,
    onEvent,
    accepted: () => {
      // Of several that were given up in turn, only the last is known to be at fault.
      const wish = [...refused].at(-1)
      if (wish) lessons.denied.add(wish)
      return call.accepted() || (wish && "less asked of its cache")
    },
  }
}

export type CachedCall = ReturnType<typeof cached>
