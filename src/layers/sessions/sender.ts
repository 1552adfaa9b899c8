import * as Cache from "effect/Cache"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { constant } from "effect/Function"
import type { Agent } from "../../domain/agent/Agent.ts"
import { asShown } from "../../domain/agent/output.ts"
import type { EndpointRefusal } from "../../domain/failure/Failure.ts"
import { type CachedCall, cached, type CachePlan } from "../../domain/wire/cached.ts"
import type { Json } from "../../domain/wire/Dialect.ts"
import { itemsOf, withItems } from "../../domain/wire/items.ts"
import { makeMender, type ModelRequest } from "../../domain/wire/mender.ts"
import { steady } from "../../domain/wire/steady.ts"
import type { SdkSession, SessionSetup } from "../../services/CopilotSdk.ts"
import type { Sender } from "../../services/Sender.ts"
import { wellFormed } from "../sdk/wellFormed.ts"
import { ModelLessons } from "./ModelLessons.ts"

/** How one run's requests are sent. */
export interface Sending extends CachePlan, Pick<Sender, "auto"> {
  /** A request for a summary forbids tools, which on Claude voids the cache. With this it only asks for none. */
  readonly onStrayCall?: (() => void) | undefined
}

const isCall = ({ content_block: block }: Json) =>
  block instanceof Object && "type" in block && block.type === "tool_use"

/** A stamp is in UTC. */
const tailOf = ({ tail }: Sending, localTime: string | undefined) =>
  [localTime && !/(Z|00:00)$/.test(localTime) && `On this machine it was then ${localTime}.`, wellFormed(tail)]
    .filter(Boolean)
    .join("\n\n") || undefined

/** A reply stays as it is, since its reasoning may be signed. */
const withShownOutput = (agent: Agent, { wire, body }: ModelRequest) =>
  withItems(
    wire,
    body,
    itemsOf(wire, body).map((item) =>
      item["role"] === "assistant" || item["type"] === "reasoning" ? item : asShown(agent, item),
    ),
  )

/** One session's side of the wire. */
export const makeSenders = Effect.fnUntraced(function* (session: {
  sdk: () => SdkSession
  onBytes: () => void
  isWaiting: () => boolean
}) {
  const [mender, lessons] = [makeMender(), yield* ModelLessons]
  let lastRefusal: EndpointRefusal | undefined
  let lastCall: Pick<CachedCall, "minutes"> | undefined

  const senderFor = ({ tools, agent }: SessionSetup, sending: Sending): Sender => ({
    begin: Effect.fnUntraced(function* (given, url) {
      // The runtime cannot leave a call of its own tools open, and goes on with the refusal that it was given.
      if (agent && !given.bySubAgent && session.isWaiting()) return yield* Effect.never
      // An MCP server may change its tools at any time.
      const others = agent ? yield* Effect.orElseSucceed(session.sdk().toolSchemas, () => []) : []
      const own = tools.map(({ name, parameters }) => [name, wellFormed(parameters)] as const)
      const known = yield* Cache.get(lessons, `${url.origin} ${url.pathname} ${String(given.body["model"])}`)

      const { body, localTime } = steady(given.wire, agent ? withShownOutput(agent, given) : given.body)
      const onStrayCall = given.wire === "messages" && sending.onStrayCall
      const request = { ...given, body: onStrayCall ? { ...body, tool_choice: undefined } : body }
      const plan: CachePlan = given.bySubAgent
        ? { ...sending, tail: undefined, passing: undefined, wantsLong: false, key: undefined, warmth: {} }
        : { ...sending, tail: onStrayCall ? "Call no tool." : tailOf(sending, sending.passing ? undefined : localTime) }
      const mended = mender.begin(request, new Map<string, unknown>([...others, ...own]), known)
      const call = (lastCall = cached(mended, request, plan, known, yield* Clock.currentTimeMillis))
      return onStrayCall ? { ...call, onEvent: (event) => (isCall(event) ? onStrayCall() : call.onEvent(event)) } : call
    }),
    onRefusal: (refusal) => {
      lastRefusal = refusal
      const { memory } = sending.auto
      if (refusal?.statusCode) memory.answer = undefined
      // An expired token is no fault of the model's.
      memory.isReleased = refusal?.statusCode !== undefined && refusal.statusCode !== 401
    },
    onBytes: session.onBytes,
    auto: sending.auto,
  })

  return {
    senderFor,
    lastRefusal: () => lastRefusal,
    imagesLeftOut: mender.leftOut,
    cacheMinutes: () => lastCall?.minutes(),
    /** It holds a whole request, which an idle session has no use for. Its bill may still come. */
    dropLastCall: () => void (lastCall = { minutes: constant(lastCall?.minutes()) }),
  }
})
