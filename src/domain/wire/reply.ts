import * as Option from "effect/Option"
import * as Predicate from "effect/Predicate"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { Wire } from "../account/Endpoint.ts"
import type { CachedCall } from "./cached.ts"
import { completions } from "./completions.ts"
import type { Json } from "./Dialect.ts"
import { messages } from "./messages.ts"
import { responses } from "./responses.ts"

/** An answer with status 200 that is an error all the same. */
export interface FailedReply {
  readonly body: string
  /** The whole body is no reply. Otherwise a stream went wrong, which it may not do again. */
  readonly whole: boolean
}

/** Server-sent events for the runtime. */
type Frames = Result.Result<string, FailedReply>

export interface ReplyReader {
  readonly line: (line: string) => Frames
  readonly end: () => Frames
  /** The reply is whole. What becomes of the connection no longer matters. */
  readonly isDone: () => boolean
}

const lastEvents = new Set<unknown>(["response.completed", "response.incomplete", "message_stop"])

const nothing: Frames = Result.succeed("")
const failed = (body: string, whole = false): Frames => Result.fail({ body, whole })

const frameOf = (event: Json) =>
  `${typeof event["type"] === "string" ? `event: ${event["type"].replace(/\s/g, "")}\n` : ""}data: ${JSON.stringify(event)}\n\n`

/** MiniMax's envelope, which a good reply has too. */
const hasFailedStatus = Schema.is(
  Schema.Struct({ base_resp: Schema.Struct({ status_code: Schema.Number.check(Schema.isGreaterThan(0)) }) }),
)

const isError = (event: Json) => {
  const { error, type, object, choices, message, msg, detail } = event
  if (type === undefined && choices === undefined && (message ?? msg ?? detail)) return true
  const hasError = Predicate.isObject(error) ? Object.values(error).some(Boolean) : Boolean(error)
  return hasError || type === "error" || object === "error" || ("base_resp" in event && hasFailedStatus(event))
}

/** Parses a stream's events. The runtime refuses half a surrogate pair, so that waits for its other half. */
const makeParser = () => {
  let half = ""
  const joinPairs = (_: string, value: unknown) => {
    if (typeof value !== "string") return value
    const text = /^[\udc00-\udfff]/.test(value) ? half + value : value
    if (!/[\ud800-\udbff]$/.test(text)) return text.toWellFormed()
    half = text.slice(-1)
    return text.slice(0, -1).toWellFormed()
  }
  const parse = Option.liftThrowable((data: string): unknown =>
    JSON.parse(data, /\\ud[89a-f]/i.test(data) ? joinPairs : undefined),
  )
  return (data: string): Json | undefined => Option.getOrUndefined(Option.filter(parse(data), Predicate.isObject))
}

/** Reads an endpoint's answer line by line. The content decides whether it is a stream, because headers may lie. */
export const makeReplyReader = (
  wire: Wire,
  { toolNamed, onEvent }: Pick<CachedCall, "toolNamed" | "onEvent">,
): ReplyReader => {
  const dialect = { completions, responses, messages }[wire](toolNamed)
  const parse = makeParser()
  let state: "new" | "streaming" | "done" = "new"
  let name = ""
  /** The lines of an event that is not whole yet, and those that belong to no event. */
  const data: Array<string> = []
  const stray: Array<string> = []

  const framesOf = (events: ReadonlyArray<Json>) =>
    events.map((event) => (onEvent(event), frameOf(dialect.mend(event)))).join("")

  const done = () => {
    state = "done"
    return Result.succeed(
      wire === "completions" ? `${(dialect.closing?.() ?? []).map(frameOf).join("")}data: [DONE]\n\n` : "",
    )
  }

  const dispatch = (event: Json): Frames => {
    if (name === "error" || isError(event) || dialect.isFailure(event)) return failed(JSON.stringify(event))
    state = lastEvents.has(event["type"]) ? "done" : "streaming"
    return Result.succeed(framesOf([event]))
  }

  const endEvent = (): Frames => {
    const text = data.splice(0).join("\n")
    const event = text && parse(text)
    if (event) return dispatch(event)
    if (text && name === "error") return failed(text)
    if (text.startsWith("{")) return failed("An event of the reply is not JSON.")
    if (text) stray.push(text)
    name = ""
    return nothing
  }

  const line: ReplyReader["line"] = (given) => {
    if (state === "done") return nothing
    if (given.trim() === "") return endEvent()
    const [prefix = "", field] = /^(data|event|error|id|retry|): ?/.exec(given) ?? []
    const value = given.slice(prefix.length).trimEnd()
    if (field === undefined) stray.push(given)
    if (field === "event") name = value
    if (field === "error") return failed(value)
    // A comment keeps the runtime's connection alive too.
    if (field !== "data") return field === "" ? Result.succeed(":\n\n") : nothing
    if (value === "[DONE]") return state === "new" ? nothing : done()
    const event = data.length === 0 && parse(value)
    if (!event) data.push(value)
    return event ? dispatch(event) : nothing
  }

  const readStray = (): Frames => {
    if (state === "done") return nothing
    const text = stray.join("\n")
    // Some servers break a stream off with a plain error body.
    if (state !== "new" && /^\[?\s*\{\s*"error"/.test(text)) return failed(text)
    if (state !== "new") return dialect.isFinished?.() ? nothing : failed("The stream ended early.")
    if (!text) return failed("The reply is empty.")
    const body = parse(text)
    const events = body && !isError(body) ? dialect.eventsOf(body) : undefined
    if (!events || events.some(dialect.isFailure)) return failed(text, true)
    const frames = framesOf(events)
    return Result.map(done(), (last) => frames + last)
  }

  return {
    line,
    isDone: () => state === "done",
    end: () => Result.flatMap(endEvent(), (last) => Result.map(readStray(), (rest) => last + rest)),
  }
}
