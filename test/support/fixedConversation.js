// One conversation that never changes, held on each wire. `test/fixtures/0.2.0/requests` has what that release sent.
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { once } from "node:events"
import { rmSync } from "node:fs"
import { createServer, request as forward } from "node:http"
import { buffer } from "node:stream/consumers"
import * as Copilot from "../../src/index.ts"
import { startModelServer } from "../../src/testing/index.ts"
import { quietly } from "./core.js"
import { Nothing, Planned, SoldOut, Stay, Trip, Verdict } from "./fixedSchemas.js"
import { isSummaryRequest } from "./script.js"
import { scratch } from "./system.js"

/** Each has a model of its own, which tells its requests from the others'. */
export const routes = {
  "subscription, completions": { model: "scripted", wire: "completions" },
  "subscription, responses": { model: "gpt-5.4", wire: "responses" },
  "subscription, messages": { model: "claude-opus-4.6", wire: "messages" },
  "BYOK, completions": { model: "qwen3", api: "openai-completions" },
  "BYOK, responses": { model: "o3", api: "openai-responses" },
  "BYOK, messages": { model: "claude-sonnet-4.6", api: "anthropic-messages" },
}

export const trip = {
  title: "Fjords",
  code: "OSL",
  distance: 483.5,
  budget: 1200.5,
  nights: 3,
  flexible: true,
  voucher: null,
  cabin: "economy",
  payment: { kind: "card", digits: "0000" },
  guests: ["Ann", "Zoë"],
  seat: [12, "A"],
  contact: { phone: { number: "+47 0" } },
  bags: { Ann: 1 },
  extras: {},
  from: { city: "Bergen", country: "Norway" },
  to: { city: "Oslo", country: "Norway" },
}

export const verdict = { stars: 4, mood: "glad", caveat: null, best: trip.to }

// Written out, because another zlib may pack the same picture into other bytes.
const image = {
  mimeType: "image/png",
  data: "iVBORw0KGgoAAAANSUhEUgAAAAgAAAAICAAAAADhZOFXAAAADElEQVR4nGNgoA4AAABIAAEuuDx+AAAAAElFTkSuQmCC",
}

const tools = [
  {
    name: "weather",
    description: 'Gives the weather, such as "rain".\nIn °C.',
    parameters: {
      type: "object",
      required: ["city"],
      properties: {
        city: { type: "string", description: "The city." },
        days: { type: ["integer", "null"], maximum: 7 },
      },
      additionalProperties: false,
    },
    run: () => Effect.succeed({ text: "Rain, 4 °C." }),
  },
  {
    name: "map",
    description: "Draws a map.",
    parameters: { properties: {} },
    run: () => Effect.succeed({ text: "The map.", images: [image] }),
  },
  Copilot.tool({
    name: "plan",
    description: "Plans a trip.",
    parameters: Trip,
    result: Planned,
    handler: ({ budget }) => Effect.succeed({ leaves: new Date(0), price: budget }),
  }),
  Copilot.tool({
    name: "reserve",
    description: "Reserves a room.",
    parameters: Stay,
    failure: SoldOut,
    handler: ({ hotel }) => Effect.fail({ _tag: "SoldOut", hotel }),
  }),
  Copilot.tool({
    name: "balance",
    description: "Reads the balance.",
    parameters: Nothing,
    handler: () => Effect.fail(new Error("The bank is closed.")),
  }),
]

const call = (name, given) => ({ toolCalls: [{ id: `call_${name}`, name, arguments: given }] })

// They have the same result, because the runtime sends results in the order in which they happen to reach it.
const parallel = ["Oslo", "Bergen"].map((city, at) => ({ id: `parallel_${at}`, name: "weather", arguments: { city } }))

const replies = [
  { text: ["Hello, ", "Zoë."], reasoning: "A greeting.", opaqueReasoning: "sealed" },
  { text: "Let me see.", toolCalls: parallel },
  call("plan", trip),
  "It is planned.",
  call("reserve", { hotel: "Grand" }),
  call("balance", {}),
  call("map", {}),
  "No room, but here is a map.",
  JSON.stringify(verdict),
  "Welcome back.",
  "Goodbye.",
]

const instructions = 'You plan trips.\n\nSay "no" to <script> & to C:\\temp. 🧭'

const beforeRestart = (chat) =>
  Effect.all([
    Copilot.attempt({ ...chat, prompt: "Hello, I am Zoë. 你好\t\u2028" }),
    Copilot.attempt({ ...chat, prompt: "Plan a trip to this place.", images: [image], context: "She is in Bergen." }),
    Copilot.attempt({ ...chat, prompt: "Reserve a room." }),
    Copilot.answer(Verdict, { ...chat, prompt: "How is the trip?" }),
  ])

const afterRestart = (chat) =>
  Effect.all([
    Copilot.attempt({ ...chat, prompt: "I am back." }),
    Copilot.compact({ ...chat, instructions: "Keep the names." }),
    Copilot.attempt({ ...chat, prompt: "That is all." }),
  ])

/** Stands before the scripted model, which keeps a request only as it has parsed it. */
const startRecorder = async (target, record) => {
  const server = createServer(async (request, response) => {
    const { url, method, headers } = request
    const body = await buffer(request)
    if (method === "POST") record(url, body.toString())
    forward(new URL(url, target), { method, headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    )
      .on("error", () => response.destroy())
      .end(body)
  })
  await once(server.listen(0, "127.0.0.1"), "listening")
  return { url: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() }
}

/** Holds the conversation on every route at once. Gives each route's requests, as a path, a space and the raw body. */
export const holdFixedConversation = async () => {
  const all = Object.values(routes)
  const left = new Map(all.map(({ model }) => [model, [...replies]]))
  const script = (request) => (isSummaryRequest(request) ? "Zoë goes to Oslo." : left.get(request.model).shift())
  const models = all
    .filter(({ model, wire }) => wire && model !== "scripted")
    .map(({ model, wire }) => ({ id: model, wire }))
  const server = await startModelServer(script, 0, models)
  const sent = []
  const { url, close } = await startRecorder(server.url, (path, body) => sent.push({ path, body }))
  const home = scratch("fixed")
  const environment = {
    PATH: process.env.PATH,
    HOME: home,
    COPILOT_GITHUB_TOKEN: "made-up",
    ...Object.fromEntries(Object.keys(server.environment).map((name) => [name, url])),
  }
  const endpoint = { baseUrl: `${url}/v1`, apiKey: Redacted.make("made-up"), allowPrivateNetwork: true, vision: true }
  const chats = all.map(({ model, api }) => ({
    conversation: model,
    model,
    instructions,
    tools,
    ...(api && { endpoint: { ...endpoint, api } }),
  }))
  try {
    for (const part of [beforeRestart, afterRestart]) {
      const app = Copilot.layer({ copilotHome: home, environment })
      await Effect.runPromise(quietly(Effect.provide(Effect.forEach(chats, part, { concurrency: "unbounded" }), app)))
    }
  } finally {
    close()
    await server.close()
    rmSync(home, { recursive: true, force: true, maxRetries: 3 })
  }
  const sentFor = (model) =>
    sent.filter(({ body }) => JSON.parse(body || "{}").model === model).map(({ path, body }) => `${path} ${body}`)
  return Object.fromEntries(Object.entries(routes).map(([name, { model }]) => [name, sentFor(model)]))
}
