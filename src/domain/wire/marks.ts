import { longLife, shortLife } from "../cache/Rhythm.ts"
import type { Json } from "./Dialect.ts"
import { isResult, itemsOf, objectsIn, partsOf, promptIn } from "./items.ts"

// Claude caches a request only up to a mark, takes four, and looks for an earlier entry only 20 blocks behind each.

export interface Marking {
  /** How long the marks last. With 0 there are none. */
  readonly minutes: number
  /** Later requests will lack the newest prompt and all after it, so what they are to find must end ahead of it. */
  readonly isPassing: boolean
}

const unmarked = (given: Json): Json => {
  if (!("cache_control" in given) && !isResult(given)) return given
  const { cache_control: _, ...block } = given
  return Array.isArray(block["content"]) ? { ...block, content: objectsIn(block["content"]).map(unmarked) } : block
}

const blocksOf = (content: unknown) => partsOf("messages", content).map(unmarked)

const takesMark = ({ type, text }: Json) => !String(type).includes("thinking") && text !== ""

/** A request on Anthropic's wire with our marks, in place of the runtime's. */
export const withMarks = (body: Json, { minutes, isPassing }: Marking): Json => {
  const [tools, system] = [blocksOf(body["tools"]), blocksOf(body["system"])]
  const items = itemsOf("messages", body)
  const contents = items.map(({ content }) => blocksOf(content))
  const lastBefore = (place: number) => contents.slice(0, Math.max(0, place)).flat().findLast(takesMark)
  const [prompt, reply] = [promptIn(items), items.findLastIndex(({ role }) => role === "assistant")]

  const marks = new Map<Json | undefined, number>()
  // A passing run's own tool calls are read again within seconds.
  if (!isPassing || reply > prompt) marks.set(lastBefore(items.length), isPassing ? shortLife : minutes)
  // Otherwise the end of the last request, which many tool calls at once would put out of reach.
  const earlier = isPassing ? (contents[prompt]?.findLast(isResult) ?? lastBefore(prompt)) : lastBefore(reply)
  for (const block of [tools.at(-1), system.findLast(takesMark), earlier]) marks.set(block, minutes)

  const marked = (block: Json) => {
    const life = minutes && marks.get(block)
    return life ? { ...block, cache_control: { type: "ephemeral", ...(life === longLife && { ttl: "1h" }) } } : block
  }
  return {
    ...body,
    ...(tools.length > 0 && { tools: tools.map(marked) }),
    ...(system.length > 0 && { system: system.map(marked) }),
    messages: items.map((item, at) => ({ ...item, content: contents[at]?.map(marked) })),
  }
}
