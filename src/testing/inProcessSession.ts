import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { randomUUID } from "node:crypto"
import { withoutStamp } from "../domain/cache/stamp.ts"
import { imagesOf, type Message } from "../domain/history/Message.ts"
import { maybeOr } from "../domain/json/nullable.ts"
import { argumentsIn } from "../domain/runtime/brokenCalls.ts"
import { decodeSignal, type SdkEvent } from "../domain/runtime/events.ts"
import { makeSentReader } from "../domain/runtime/sent.ts"
import type { Outgoing, SessionSpec } from "../services/CopilotSdk.ts"
import { type Player, type Reply, type RequestMessage, tokensIn } from "./Script.ts"
import { withContext } from "./wireRequests.ts"

const decodeQuestion = Schema.decodeUnknownSync(
  Schema.Struct({
    question: Schema.String,
    choices: maybeOr(Schema.Array(Schema.String), []),
  }),
)

const said = (role: RequestMessage["role"], text: string, more: Partial<RequestMessage> = {}): RequestMessage => ({
  role,
  text,
  images: 0,
  toolCalls: [],
  ...more,
})

const asRequestMessage = (message: Message): RequestMessage =>
  said(message.role === "summary" ? "user" : message.role, withoutStamp(message.text), {
    images: imagesOf(message).length,
    toolCalls: message.role === "assistant" ? message.toolCalls.map(({ name }) => name) : [],
  })

/** The runtime's agent loop, simplified. It emits the runtime's events, but tries no failed model call again. */
export const makeLoop = (
  first: SessionSpec,
  player: Player,
  fork: (effect: Effect.Effect<void>) => Fiber.Fiber<void>,
) => {
  let spec = first
  let running: Fiber.Fiber<void> | undefined
  /** Replies in a row that hit the output limit. Like the runtime, the loop asks the model to continue twice. */
  let cutShort = 0
  let tail: string | undefined
  const queue: Array<Outgoing & { readonly id: string }> = []

  const readSent = makeSentReader("")
  const read = (event: SdkEvent) => [decodeSignal(event)].flatMap((signal) => (signal ? readSent(signal) : []))
  const events = [...(first.history ?? [])]
  let messages = events.flatMap(read).map(asRequestMessage)

  // As in the runtime, the history is what the events add up to.
  const emit = (type: string, data: object = {}) => {
    const sent = read({ type, data })
    if (sent.length > 0) events.push({ type, data })
    messages.push(...sent.map(asRequestMessage))
    spec.onEvent({ type, data })
  }

  const tokens = () => ({ fixed: tokensIn([spec.instructions, spec.tools]), history: tokensIn(messages) })

  const callModel = Effect.fnUntraced(function* (sent: ReadonlyArray<RequestMessage>) {
    const hungUp = yield* Effect.acquireRelease(
      Effect.sync(() => new AbortController()),
      (controller, exit) => Effect.sync(() => exit._tag === "Failure" && controller.abort()),
    )
    const tools = [...spec.tools.map(({ name }) => name), ...(spec.asksUser ? ["ask_user"] : [])]
    const headers = spec.token ? { authorization: `Bearer ${Redacted.value(spec.token)}` } : {}
    const model = spec.model === "auto" ? "scripted" : spec.model
    const request = { model, system: spec.instructions, messages: sent, tools, last: sent.at(-1)?.text ?? "", headers }
    return {
      model,
      ...(yield* Effect.promise(() => player.answer({ ...request, url: "", body: {}, signal: hungUp.signal }))),
    }
  })

  const runTool = async ({ id: toolCallId, name, json }: Reply["calls"][number]) => {
    const args = argumentsIn(json)
    emit("tool.execution_start", { toolCallId, toolName: name, arguments: args })
    const output =
      name === "ask_user" && spec.asksUser
        ? await spec
            .ask({ ...decodeQuestion(args), allowFreeform: true })
            .then(({ answer }) => ({ text: `User selected: ${answer}` }))
        : await spec.callTool({ id: toolCallId, name, arguments: args })
    return { toolCallId, isError: false, endsTurn: false, images: undefined, ...output }
  }

  /** One model call and its tools. True if the model is to be called again. */
  const round = Effect.gen(function* () {
    const initiator = queue.length > 0 ? "user" : "agent"
    for (const { id, text, images = [] } of queue.splice(0)) {
      emit("user.message", { messageId: id, content: text, attachments: images })
    }
    emit("model.call_start", {})
    const reply = yield* callModel(withContext(messages, tail))
    const messageId = randomUUID()
    if (reply.reasoning) emit("assistant.reasoning_delta", { deltaContent: reply.reasoning })
    for (const [index, deltaContent] of reply.deltas.entries()) {
      if (reply.beforeDelta) yield* Effect.promise(async () => reply.beforeDelta?.(index))
      if (reply.pauseMillis) yield* Effect.sleep(reply.pauseMillis)
      emit("assistant.message_delta", { messageId, deltaContent })
    }
    if (reply.ending === "hang") return yield* Effect.never
    if (reply.error || reply.ending === "cut") {
      const { status: statusCode, code: errorCode, message = "Scripted failure" } = reply.error ?? {}
      emit("model.call_failure", { statusCode, errorCode, errorMessage: message })
      emit("session.error", { errorType: "query", statusCode, errorCode, message })
      return false
    }

    const { input: inputTokens, output: outputTokens, cached: cacheReadTokens } = reply.usage
    emit("assistant.usage", {
      model: reply.model,
      inputTokens,
      outputTokens,
      cacheReadTokens,
      cost: 1,
      ...(reply.credits !== undefined && { copilotUsage: { totalNanoAiu: Math.round(reply.credits * 1e9) } }),
      initiator,
      finishReason: reply.ending ?? "stop",
    })
    const content = reply.deltas.join("")
    cutShort = reply.ending === "length" ? cutShort + 1 : 0
    if (cutShort % 3 > 0) {
      emit("model.message", { message: { role: "assistant", content } })
      emit("model.message", { message: { role: "user", content: "Continue." }, source: "continuation" })
      return true
    }

    for (const { id, name, json } of reply.calls)
      emit("assistant.tool_call_delta", { toolCallId: id, toolName: name, inputDelta: json })
    const toolRequests = reply.calls.map(({ id, name, json }) => ({
      toolCallId: id,
      name,
      arguments: argumentsIn(json),
    }))
    emit("assistant.message", { messageId, content, reasoningText: reply.reasoning, toolRequests })
    const results = yield* Effect.promise(() => Promise.all(reply.calls.map(runTool)))
    for (const { toolCallId, text, isError, images } of results) {
      const result = { content: text, binaryResultsForLlm: images }
      emit("tool.execution_complete", { toolCallId, success: !isError, result })
    }
    return results.length > 0 && !results.some(({ endsTurn }) => endsTurn)
  }).pipe(Effect.scoped, Effect.tap(Effect.sync(() => emit("assistant.turn_end"))))

  const run = Effect.gen(function* () {
    yield* Effect.yieldNow
    for (let again = true; again;) again = (yield* round) || queue.length > 0
    running = undefined
    emit("session.idle")
  })

  return {
    tokens,
    events: (): ReadonlyArray<SdkEvent> => events,
    reconfigure: (next: SessionSpec) => void (spec = next),
    send: (message: Outgoing) => {
      const id = randomUUID()
      if (!message.steering) tail = message.tail
      if (!message.goOn) queue.push({ ...message, id })
      running ??= fork(run)
      return id
    },
    abort: Effect.suspend(() => {
      const fiber = running
      running = undefined
      return fiber ? Effect.asVoid(Fiber.interrupt(fiber)) : Effect.void
    }),
    compact: Effect.fnUntraced(function* (instructions: string | undefined) {
      emit("session.compaction_start")
      const before = messages
      const reply = yield* callModel([
        ...before,
        said("user", `Please create a detailed summary of the conversation so far. ${instructions ?? ""}`.trim()),
      ])
      if (reply.ending === "hang") return yield* Effect.never
      const summaryContent = reply.deltas.join("")
      if (!reply.error) messages = [said("user", summaryContent)]
      const counts = {
        preCompactionTokens: tokensIn(before),
        postCompactionTokens: tokensIn(messages),
        messagesRemoved: before.length - 1,
      }
      emit("session.compaction_complete", { success: !reply.error, summaryContent, ...counts })
    }, Effect.scoped),
  }
}

export type Loop = ReturnType<typeof makeLoop>
