import * as Predicate from "effect/Predicate"
import { longLife, shortLife } from "../domain/cache/Rhythm.ts"
import { digest } from "../domain/digest.ts"
import type { Json } from "../domain/wire/Dialect.ts"
import { imagesIn } from "../domain/wire/images.ts"
import { objectsIn, partsOf } from "../domain/wire/items.ts"
import type { ExtraModel } from "./catalog.ts"
import type { Reply } from "./Script.ts"

// The providers' prompt caches, by their published rules. A token is four characters of the request's JSON.

export type Counted = Omit<Reply["usage"], "output">

const imageCharacters = 6400
const [mostMarks, lookBack] = [4, 20]

/** An image counts the same whatever its size. */
const textOf = (value: unknown) =>
  JSON.stringify(value, (name, field: unknown) => {
    if (/^(copilot_)?cache_control$/.test(name)) return undefined
    const isImage = typeof field === "string" && (name === "data" || field.startsWith("data:image/"))
    return isImage ? digest(field).padEnd(imageCharacters) : field
  })

const tokensOf = (characters: number) => Math.ceil(characters / 4)

/** A request on Anthropic's wire, block by block. Some settings void all its messages. */
const blocksOf = (body: Json) => {
  const settings = [body["tool_choice"], body["thinking"], body["output_config"], imagesIn(body).length > 0]
  const messages = objectsIn(body["messages"]).flatMap(({ role, content }) =>
    partsOf("messages", content).map((block) => ({ block, salt: [role, settings] })),
  )
  const fixed = [...objectsIn(body["tools"]), ...partsOf("messages", body["system"])]
  return [...fixed.map((block) => ({ block, salt: [] })), ...messages]
}

export const makePromptCache = (now: () => number) => {
  const entries = new Map<string, { readonly minutes: number; readonly usedAt: number }>()
  const lifeOf = (key: string) => {
    const entry = entries.get(key)
    return entry && now() < entry.usedAt + entry.minutes * 60_000 ? entry.minutes : 0
  }
  const keep = (key: string, minutes: number) =>
    entries.set(key, { minutes: Math.max(minutes, lifeOf(key)), usedAt: now() })

  const marked = (owner: string, { id, longCache = "honoured" }: ExtraModel, body: Json): Counted | string => {
    let [key, characters] = [owner, 0]
    const blocks = blocksOf(body).map(({ block, salt }, at) => {
      const [text, mark] = [textOf(block), block["cache_control"]]
      const asked = Predicate.isObject(mark) ? (mark["ttl"] === "1h" ? longLife : shortLife) : 0
      return { at, asked, key: (key = digest(key, salt, text)), tokens: tokensOf((characters += text.length)) }
    })
    const marks = blocks.filter(({ asked }) => asked)
    if (marks.length > mostMarks)
      return `A maximum of 4 blocks with cache_control may be provided. Found ${marks.length}.`
    if (marks.some(({ asked }, at) => asked > (marks[at - 1]?.asked ?? longLife)))
      return "A ttl='1h' cache_control block must not come after a ttl='5m' cache_control block."
    if (longCache === "refused" && marks[0]?.asked === longLife)
      return "cache_control.ttl: Extra inputs are not permitted"

    const valid = marks.filter(({ tokens }) => tokens >= (/haiku-4.5|opus-4.[56]/.test(id) ? 4096 : 1024))
    const inReach = valid.flatMap(({ at }) => blocks.slice(Math.max(0, at + 1 - lookBack), at + 1))
    const hit = inReach.filter((block) => lifeOf(block.key)).toSorted((a, b) => b.at - a.at)[0]
    const cached = hit?.tokens ?? 0
    if (hit) keep(hit.key, 0)
    const lives = valid.map((mark) => ({ ...mark, minutes: longCache.startsWith("ignored") ? shortLife : mark.asked }))
    for (const mark of lives) keep(mark.key, mark.minutes)
    const writtenFor = (least: number) =>
      Math.max(0, (lives.findLast(({ minutes }) => minutes >= least)?.tokens ?? 0) - cached)
    const booked = longCache !== "ignored-silently" && { writtenForAnHour: writtenFor(longLife) }
    return { input: tokensOf(characters), cached, written: writtenFor(shortLife), ...booked }
  }

  /** OpenAI caches any start of 1,024 tokens or more, in steps of 128. */
  const unmarked = (owner: string, { cacheMinutes = 24 * 60, prices }: ExtraModel, body: Json): Counted => {
    const text = textOf([body["tools"], body["instructions"], body["messages"] ?? body["input"]])
    let [key, cached] = [owner, 0]
    for (let end = 512; end <= text.length; end += 512) {
      key = digest(key, text.slice(end - 512, end))
      if (end >= 4096 && lifeOf(key)) cached = end / 4
      keep(key, cacheMinutes)
    }
    const input = tokensOf(text.length)
    return { input, cached, ...(prices?.cacheWrite && { written: input - cached }) }
  }

  /** Counts a request of `payer`, and caches it. Words are a refusal. */
  return (payer: unknown, model: ExtraModel, path: string, body: Json): Counted | string =>
    (path.includes("/messages") ? marked : unmarked)(digest(payer, model.id), model, body)
}
