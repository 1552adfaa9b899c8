import * as Schema from "effect/Schema"
import { argumentsText, type Dialect, type Json, makeCallIds, nullish, open } from "./Dialect.ts"

const Item = open({ content: nullish(Schema.Array(open({}))) })
const Response = open({
  output: nullish(Schema.Array(Item)),
  incomplete_details: nullish(open({ reason: nullish(Schema.String) })),
})
const isResponse = Schema.is(Response)
const isItem = Schema.is(Item)

const textPart = (text: unknown) => ({ type: "output_text", text, annotations: [] })

const textItem = (text: string) => ({ type: "message", role: "assistant", content: [textPart(text)] })

/** The runtime reads no refusal. */
const asText = (part: Json) => (part["type"] === "refusal" ? textPart(part["refusal"]) : part)

const mendItem = (item: typeof Item.Type, ownId: (given: unknown) => string) =>
  item["type"] === "function_call"
    ? { ...item, call_id: ownId(item["call_id"]), arguments: argumentsText(item["arguments"]) }
    : { ...item, content: item.content?.map(asText) }

export const responses = (): Dialect => {
  const streamedId = makeCallIds()
  const done: Array<typeof Item.Type> = []
  /** The text of each item that is not done, by its place. */
  const texts = new Map<unknown, string>()

  return {
    isFailure: ({ type, response }) =>
      type === "response.failed" ||
      (isResponse(response) &&
        (response["status"] === "failed" || /error/.test(response.incomplete_details?.reason ?? ""))),
    mend: (event) => {
      const { type, item, response, delta, output_index: place } = event
      if ((type === "response.output_text.delta" || type === "response.refusal.delta") && typeof delta === "string") {
        texts.set(place, (texts.get(place) ?? "") + delta)
      }
      if (type === "response.refusal.delta") return { ...event, type: "response.output_text.delta" }
      if (type === "response.output_item.done" && isItem(item)) {
        done.push(item)
        texts.delete(place)
        return { ...event, item: mendItem(item, streamedId) }
      }
      if ((type !== "response.completed" && type !== "response.incomplete") || !isResponse(response)) return event
      // The runtime takes the reply from this event, in which some servers repeat none of it, or only a part.
      const seen = [...done, ...[...texts.values()].map(textItem)]
      const repeats = (kind: unknown) => response.output?.some((each) => each["type"] === kind)
      const isWhole = seen.every((each) => each["type"] === "reasoning" || repeats(each["type"]))
      const ownId = makeCallIds()
      const output = ((isWhole && response.output) || seen).map((each) => mendItem(each, ownId))
      return { ...event, response: { ...response, output } }
    },
    eventsOf: (response) =>
      isResponse(response) && response.output
        ? [{ type: response["status"] === "incomplete" ? "response.incomplete" : "response.completed", response }]
        : undefined,
  }
}
