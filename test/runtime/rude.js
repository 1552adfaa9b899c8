import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as Scope from "effect/Scope"
import { once } from "node:events"
import { createServer } from "node:http"
import { json } from "node:stream/consumers"
import { afterAll, beforeAll, it } from "vitest"
import { attempt, layer } from "../../src/index.ts"
import { readRequest } from "../../src/testing/wireRequests.ts"
import { onStillClock } from "../support/clock.js"
import { loggingTo } from "../support/core.js"
import { errorEvent, eventsOf, frameOf } from "../support/wires.js"
import { apiKey, makeWorld } from "./world.js"

// A server that sends whatever bytes a test gives it, in the place of GitHub and of a BYOK endpoint.

const wires = {
  completions: { api: "openai-completions", path: "/chat/completions" },
  responses: { api: "openai-responses", path: "/responses" },
  messages: { api: "anthropic-messages", path: "/v1/messages" },
}

const routesOf = (payer) => Object.keys(wires).map((wire) => ({ payer, wire }))
export const byok = routesOf("BYOK")
export const subscription = routesOf("a subscription")
export const everyRoute = [...byok, ...subscription]

export const catalogEntry = (id, paths, { vision, ...more } = {}) => ({
  id,
  name: id,
  model_picker_enabled: true,
  supported_endpoints: paths,
  capabilities: {
    type: "chat",
    supports: { tool_calls: true, streaming: true, vision: true },
    limits: { max_context_window_tokens: 128_000, max_prompt_tokens: 120_000, max_output_tokens: 8000, vision },
  },
  ...more,
})

// An answer is a function of the response and the request.

export const sse = { "content-type": "text/event-stream" }
export const streamOf = (events) => (response, request) =>
  response.writeHead(200, sse).end(events(request.wire).map(frameOf).join(""))
export const reply = (items, finish) => streamOf((wire) => eventsOf(wire, items, finish))
export const says = (text) => reply([{ text }])
const closingEvents = { completions: 3, responses: 1, messages: 2 }
export const failsInStream = (error, items = []) =>
  streamOf((wire) => [...eventsOf(wire, items).slice(0, -closingEvents[wire]), errorEvent(wire, error)])
export const status = (code, body, headers) => (response) =>
  response
    .writeHead(code, { "content-type": "application/json", ...headers })
    .end(typeof body === "string" ? body : JSON.stringify(body))

/** One server for many chats at once. A request belongs to the chat whose name is in its instructions. */
const startRudeServer = Effect.fnUntraced(function* (models) {
  const catalog = [...Object.keys(wires).map((wire) => ({ id: wire, wire })), ...models].map(({ id, wire, ...more }) =>
    catalogEntry(id, [wires[wire].path], more),
  )
  const chats = new Map()
  /** The answers that tokens get to their account calls, in place of the usual ones. One may pass, by giving false. */
  const refusedTokens = new Map()

  const serve = async (request, response) => {
    const path = request.url.split("?")[0]
    const wire = Object.keys(wires).find((name) => path.endsWith(wires[name].path))
    if (!wire) {
      const user = { login: "someone", endpoints: { api: url } }
      const refuse = refusedTokens.get(request.headers.authorization?.split(" ")[1])
      if (refuse?.(response, path)) return
      const known = { "/copilot_internal/user": user, "/models": { data: catalog } }[path]
      return status(known ? 200 : 404, known ?? {})(response)
    }
    const body = await json(request)
    const read = { ...readRequest(body), wire, body, url: request.url, headers: request.headers }
    const chat = chats.get(/chat-\d+/.exec(read.system)?.[0])
    chat.requests.push(read)
    return (chat.answers.length > 1 ? chat.answers.shift() : chat.answers[0])(response, read)
  }
  const server = createServer((request, response) => void serve(request, response))
  yield* Effect.addFinalizer(() => Effect.sync(() => server.close().closeAllConnections()))
  yield* Effect.promise(() => once(server.listen(0, "127.0.0.1"), "listening"))
  const url = `http://127.0.0.1:${server.address().port}`

  /** A new conversation, whose requests get `answers` in order. The last one repeats. */
  const chat = ({ payer, wire, model = wire, ...more }, ...answers) => {
    const id = `chat-${chats.size}`
    const endpoint =
      payer === "BYOK"
        ? { api: wires[wire].api, baseUrl: url, apiKey: Redacted.make(apiKey), allowPrivateNetwork: true, ...more }
        : undefined
    const events = []
    const onEvent = (event) => Effect.sync(() => events.push(event))
    const input = { conversation: id, instructions: id, model, endpoint, onEvent }
    const made = {
      id,
      input,
      answers,
      requests: [],
      events,
      say: (prompt = "go", extra = {}) => attempt({ ...input, prompt, ...extra }),
      deltas: (tag) => events.flatMap((event) => (event._tag === tag ? event.delta : [])).join(""),
    }
    chats.set(id, made)
    return made
  }
  return {
    chat,
    catalog,
    refusedTokens,
    url,
    environment: { COPILOT_API_URL: url, COPILOT_DEBUG_GITHUB_API_URL: url },
  }
})

/** One app and one server for a file's tests, which run at once. Gives a way to declare a test for each of some cases. */
export const useRudeServer = ({ stillClock, models = [], ...settings } = {}) => {
  const scope = Effect.runSync(Scope.make())
  let world, services
  const start = Effect.gen(function* () {
    const server = yield* startRudeServer(models)
    const { options, ...rest } = yield* makeWorld(undefined, settings)
    world = { ...rest, ...server }
    services = yield* Layer.build(layer({ ...options, environment: { ...options.environment, ...server.environment } }))
  })
  beforeAll(() => Effect.runPromise(Scope.provide(start, scope)))
  afterAll(() => Effect.runPromise(Scope.close(scope, Exit.void)))

  return (name, routes, body) => {
    for (const route of routes) {
      it.concurrent(`${name}, on ${route.payer} over ${route.wire}`, () =>
        Effect.gen(() => body((...answers) => world.chat(route, ...answers), { ...world, ...route })).pipe(
          Effect.provide(services),
          loggingTo(world.log),
          (test) => (stillClock ? onStillClock(test) : test),
          Effect.runPromise,
        ))
    }
  }
}

export const over = (wire, routes) => routes.filter((route) => route.wire === wire)
export const notOver = (wire, routes) => routes.filter((route) => route.wire !== wire)
