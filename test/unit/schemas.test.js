import { expect, it } from "@effect/vitest"
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import * as HttpApi from "effect/http-api/HttpApi"
import * as HttpApiBuilder from "effect/http-api/HttpApiBuilder"
import * as HttpApiClient from "effect/http-api/HttpApiClient"
import * as HttpApiEndpoint from "effect/http-api/HttpApiEndpoint"
import * as HttpApiGroup from "effect/http-api/HttpApiGroup"
import * as HttpApiSchema from "effect/http-api/HttpApiSchema"
import * as OpenApi from "effect/http-api/OpenApi"
import * as FetchHttpClient from "effect/http/FetchHttpClient"
import * as HttpRouter from "effect/http/HttpRouter"
import * as HttpServer from "effect/http/HttpServer"
import * as Layer from "effect/Layer"
import * as Rpc from "effect/rpc/Rpc"
import * as RpcClient from "effect/rpc/RpcClient"
import * as RpcGroup from "effect/rpc/RpcGroup"
import * as RpcSerialization from "effect/rpc/RpcSerialization"
import * as RpcServer from "effect/rpc/RpcServer"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import * as Copilot from "../../src/index.ts"
import { loggingTo } from "../support/core.js"
import { png } from "../support/images.js"
import { call } from "../support/script.js"
import { inWorld } from "./world.js"

const exported = { ...Copilot }

/** RPC and `HttpApi` send a value by its Schema's JSON codec. */
const overJson = (schema, value) => {
  const codec = Schema.toCodecJson(schema)
  const json = JSON.parse(JSON.stringify(Schema.encodeSync(codec)(value)))
  return [Schema.decodeUnknownSync(codec)(json), json]
}

const cause = new Error("the disk is full")
const cost = { nanoAiu: 1, premiumRequests: 0 }
const errors = {
  AuthIncomplete: { reason: "signed-out", message: "Sign in." },
  CopilotSdkMissing: { missing: "sdk", cause },
  EndpointRefused: { why: "It is private." },
  HomeNotWritable: { home: "/h", cause },
  ModelCallFailed: { reason: "rate-limit", detail: "Slow", status: 429, retryAfterSeconds: 3, replaySafe: true, cost },
  RuntimeLost: { replaySafe: false, cost },
  ClaimLost: { conversation: "c" },
  DatabaseUnavailable: { detail: "it is down." },
  InputInvalid: { reason: "malformed", message: "Mend it." },
  LayerClosed: { cost },
  LimitReached: { limit: "maxSteps", used: 3, replaySafe: false, cost },
  ListenerHung: { seconds: 600, replaySafe: true },
  McpServerFailed: { server: "web", detail: "No.", replaySafe: true },
  WaitRefused: { reason: "circular", message: "Neither could end." },
  RuntimeStartFailed: { detail: "No." },
  SessionUnavailable: { reason: "refused", detail: "Busy." },
  ToolSchemaInvalid: { tool: "a b", flaw: "its name" },
  TranscriptUnreadable: { cause },
  MirrorWriteFailed: { cause },
  RequestRefused: { reason: "exists", message: "It exists." },
}

it.each(Object.entries(errors))("%s crosses JSON as its class, with its fields and its message", (tag, fields) => {
  const error = new exported[tag](fields)
  const [decoded, json] = overJson(Copilot.ConversationError, error)
  expect(decoded).toBeInstanceOf(exported[tag])
  expect(decoded).toMatchObject({
    ...fields,
    ...("cause" in fields && { cause: String(cause) }),
    message: error.message,
  })
  expect(json).toMatchObject({ _tag: tag, message: error.message })
  expect(Object.values(json)).not.toContain(null)
  expect(Schema.is(Copilot.AttemptError)(error)).toBe(tag !== "RequestRefused")
})

it("every exported error of a turn is among those", () => {
  const classes = Object.keys(exported).filter((name) => exported[name].prototype instanceof Error)
  expect(classes.toSorted()).toEqual([...Object.keys(errors), "AnswerInvalid"].toSorted())
})

it.each(["TurnEvent", "TurnResult", "Row", "AttemptError", "ConversationError", "HistoryPage", "Decision"])(
  "%s has a JSON Schema",
  (name) => expect(JSON.stringify(Schema.toJsonSchemaDocument(exported[name]))).toContain('"type":"object"'),
)

/** Serves `routes` with no socket. A client that `inProcess` is applied to sends its requests there. */
const serve = Effect.fnUntraced(function* (routes) {
  const { handler, dispose } = HttpRouter.toWebHandler(Layer.provide(routes, HttpServer.layerServices), {
    disableLogger: true,
  })
  yield* Effect.addFinalizer(() => Effect.promise(dispose))
  return {
    handler,
    inProcess: Effect.provideService(FetchHttpClient.Fetch, (url, init) => handler(new Request(url, init))),
  }
})

it.effect.each([
  ["ModelCallFailed", 502],
  ["RequestRefused", 409],
])("%s crosses an HttpApi with the status that the app gave it", ([tag, status]) =>
  Effect.gen(function* () {
    const ask = HttpApiEndpoint.get("ask", "/", {
      error: [
        Copilot.AttemptError.pipe(HttpApiSchema.status(502)),
        Copilot.ConversationError.pipe(HttpApiSchema.status(409)),
      ],
    })
    const api = HttpApi.make("api").add(HttpApiGroup.make("chat").add(ask))
    const error = new exported[tag](errors[tag])
    const chat = HttpApiBuilder.group(api, "chat", (handlers) => handlers.handle("ask", () => Effect.fail(error)))
    const { handler, inProcess } = yield* serve(Layer.provide(HttpApiBuilder.layer(api), chat))
    const client = yield* HttpApiClient.make(api, { baseUrl: "http://127.0.0.1" })

    const received = yield* client.chat.ask().pipe(inProcess, Effect.flip)
    expect(received).toBeInstanceOf(exported[tag])
    expect(received.message).toBe(error.message)
    expect((yield* Effect.promise(() => handler(new Request("http://127.0.0.1")))).status).toBe(status)
    expect(OpenApi.fromApi(api).paths["/"].get.responses).toHaveProperty(String(status))
  }).pipe(Effect.provide(FetchHttpClient.layer)),
)

it.effect(
  "a turn's events, its result, its rows and each error cross an RPC",
  inWorld({ script: [call("it"), "Done."] }, function* () {
    const tools = [toolOf(() => Effect.succeed("ok"))]
    const events = yield* Stream.runCollect(Copilot.stream({ messages: [], prompt: "go", tools }))
    const { result } = events.at(-1)
    const group = RpcGroup.make(
      Rpc.make("events", { success: Copilot.TurnEvent, error: Copilot.AttemptError, stream: true }),
      Rpc.make("result", { success: Copilot.TurnResult }),
      Rpc.make("rows", { success: Schema.Array(Copilot.Row) }),
      Rpc.make("fail", { payload: { tag: Schema.String }, error: Copilot.ConversationError }),
    )
    const handlers = group.toLayer({
      events: () => Stream.fromIterable(events),
      result: () => Effect.succeed(result),
      rows: () => Effect.succeed(result.rows),
      fail: ({ tag }) => Effect.fail(new exported[tag](errors[tag])),
    })
    const routes = RpcServer.layerHttp({ group, path: "/", protocol: "http" })
    const { inProcess } = yield* serve(Layer.provide(routes, [handlers, RpcSerialization.layerNdjson]))
    const protocol = Layer.provide(RpcClient.layerProtocolHttp({ url: "http://127.0.0.1" }), [
      FetchHttpClient.layer,
      RpcSerialization.layerNdjson,
    ])

    yield* Effect.gen(function* () {
      const client = yield* RpcClient.make(group)
      expect(yield* Stream.runCollect(client.events())).toEqual(events)
      expect(yield* client.result()).toEqual(result)
      expect(yield* client.rows()).toEqual(result.rows)
      for (const [tag, fields] of Object.entries(errors)) {
        const received = yield* Effect.flip(client.fail({ tag }))
        expect(received).toBeInstanceOf(exported[tag])
        expect(received.message).toBe(new exported[tag](fields).message)
      }
    }).pipe(Effect.scoped, Effect.provide(protocol), inProcess)
  }),
)

class Missing extends Schema.TaggedError()("Missing", { id: Schema.Number }) {}
class Plain extends Data.TaggedError("Plain") {}

const toolOf = (handler, more) =>
  Copilot.tool({ name: "it", description: "", parameters: Schema.Struct({}), handler, ...more })
const stock = new Map([["nails", 10n]])

it.effect(
  "a turn's events cross JSON unchanged",
  inWorld({ script: [{ reasoning: "Hm", text: "Looking", ...call("it") }, "Done."] }, function* () {
    const tools = [toolOf((_, { progress, attach }) => Effect.sync(() => (progress("half"), attach(png()), "ok")))]
    const events = yield* Stream.runCollect(Copilot.stream({ prompt: "go", tools }))
    expect(new Set(events.map(({ _tag }) => _tag)).size).toBe(8)
    expect(overJson(Schema.Array(Copilot.TurnEvent), events)[0]).toEqual(events)
  }),
)

it.effect.each([
  [
    "a result by its Schema",
    Effect.succeed(stock),
    { result: Schema.ReadonlyMap(Schema.String, Schema.BigIntFromString) },
    '[["nails","10"]]',
  ],
  ["a Map and a bigint with no Schema", Effect.succeed(stock), {}, '[["nails","10"]]'],
  ["a failure by its Schema", Effect.fail(new Missing({ id: 7 })), { failure: Missing }, '{"_tag":"Missing","id":7}'],
  ["a failure with no Schema", Effect.fail(new Plain({ message: "No such order." })), {}, "No such order."],
])("the model reads %s", ([, outcome, schemas, text]) =>
  inWorld({ script: [call("it"), "ok"] }, function* ({ model }) {
    yield* Copilot.attempt({ prompt: "go", tools: [toolOf(() => outcome, schemas)] })
    expect(model.requests.at(-1).last).toBe(text)
  })(),
)

it.effect.each([
  ["a defect", () => Effect.die(new Error("password=SECRET")), {}],
  ["a result that does not fit", () => Effect.succeed("SECRET"), { result: Schema.Number }],
])("%s goes to the log, and neither to the model nor to a listener", ([, handler, more]) =>
  inWorld({ script: [call("it"), "ok"] }, function* ({ model }) {
    const causes = []
    const turn = Copilot.stream({ prompt: "go", tools: [toolOf(handler, more)] })
    const events = yield* Stream.runCollect(turn).pipe(loggingTo(causes))
    expect(model.requests.at(-1).last).toBe("The tool failed because of an internal error.")
    expect(JSON.stringify(events)).not.toContain("SECRET")
    expect(causes).toEqual(["The tool it crashed"])
  })(),
)
