import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Redacted from "effect/Redacted"
import * as TestClock from "effect/testing/TestClock"
import { once } from "node:events"
import { createServer, request } from "node:http"
import { text } from "node:stream/consumers"
import { setTimeout as sleep } from "node:timers/promises"
import { cached } from "../../src/domain/wire/cached.ts"
import { makeMender } from "../../src/domain/wire/mender.ts"
import { ByokProxy, layer } from "../../src/index.ts"
import { EndpointClient } from "../../src/services/EndpointClient.ts"
import { eventually } from "../support/core.js"
import { waitFor } from "./world.js"

const sender = {
  begin: (sent) =>
    Effect.sync(() => {
      const lessons = { images: {}, schemas: new Map(), denied: new Set() }
      return cached(makeMender().begin(sent, new Map(), lessons), sent, { warmth: {} }, lessons, 0)
    }),
  onRefusal: () => undefined,
  onBytes: () => undefined,
}

/** An open route to a loopback server that answers with `serve`. */
const withRoute = (serve, body) => () =>
  Effect.gen(function* () {
    const seen = []
    const server = createServer((incoming, response) => (seen.push(response), serve(response))).listen(0, "127.0.0.1")
    yield* Effect.addFinalizer(() => Effect.sync(() => server.close().closeAllConnections()))
    yield* Effect.promise(() => once(server, "listening"))
    const baseUrl = `http://127.0.0.1:${server.address().port}/v1`
    const endpoint = {
      api: "openai-completions",
      baseUrl,
      apiKey: Redacted.make("real-secret-key"),
      allowPrivateNetwork: true,
    }
    const { provider, hold } = yield* (yield* ByokProxy).open(endpoint)
    const post = ({
      path = "/chat/completions",
      token = Redacted.value(provider.token),
      sent = "{}",
      length = sent.length,
    } = {}) =>
      Effect.promise(async () => {
        const outgoing = request(provider.baseUrl, {
          method: "POST",
          path,
          agent: false,
          headers: { authorization: `Bearer ${token}`, "content-length": length },
        })
        outgoing.on("error", () => undefined).write(sent)
        return (await once(outgoing, "response"))[0]
      })
    yield* Effect.gen(() => body({ post, seen, endpoint, hold: hold(endpoint, sender) }))
  }).pipe(Effect.scoped, Effect.provide(layer()))

const answer = (response) => response.end("answer")
const read = (response) => Effect.promise(() => text(response))

describe("the BYOK proxy", () => {
  it.live(
    "serves only its own token and path, and only while the route is held",
    withRoute(answer, function* ({ post, hold, seen }) {
      expect((yield* post()).statusCode).toBe(403)
      yield* Effect.scoped(
        Effect.gen(function* () {
          yield* hold
          expect((yield* post({ token: "guess" })).statusCode).toBe(401)
          for (const path of ["/../admin", "/chat/completions/../../admin", "//chat/completions", "/models"])
            expect((yield* post({ path })).statusCode).toBe(404)
          expect(seen).toEqual([])
          expect(yield* read(yield* post())).toBe("answer")
        }),
      )
      expect((yield* post()).statusCode).toBe(403)
    }),
  )

  it.live(
    "refuses a request past 64 MiB before reading it",
    withRoute(answer, function* ({ post, hold, seen }) {
      yield* hold
      const response = yield* post({ length: 64 * 2 ** 20 + 1 })
      expect([response.statusCode, yield* read(response)]).toEqual([413, expect.stringContaining("64 MiB")])
      expect(seen).toEqual([])
    }),
  )

  it.live(
    "passes on a status and Retry-After, but not a quoted key",
    withRoute(
      (response) => response.writeHead(429, { "retry-after": "7" }).end("slow down, real-secret-key"),
      function* ({ post, hold }) {
        yield* hold
        const response = yield* post()
        expect([response.statusCode, response.headers["retry-after"], yield* read(response)]).toEqual([
          429,
          "7",
          "slow down, <redacted>",
        ])
      },
    ),
  )

  it.live(
    "follows no redirect",
    withRoute(
      (response) => response.writeHead(307, { location: "/elsewhere" }).end(),
      function* ({ post, hold, seen }) {
        yield* hold
        expect(yield* read(yield* post())).toContain("redirect")
        expect(seen).toHaveLength(1)
      },
    ),
  )

  it.live(
    "cancels upstream when the hold ends",
    withRoute(
      (response) => response.write("start"),
      function* ({ post, hold, seen }) {
        yield* Effect.scoped(
          Effect.gen(function* () {
            yield* Effect.andThen(hold, post())
            expect(seen[0].destroyed).toBe(false)
          }),
        )
        yield* waitFor(() => seen[0].destroyed)
      },
    ),
  )

  it.live(
    "lets a cut stream look cut",
    withRoute(
      (response) => response.write("start", () => response.destroy()),
      function* ({ post, hold }) {
        yield* hold
        const response = yield* post()
        expect((yield* Effect.flip(Effect.tryPromise(() => text(response)))).cause.code).toBe("ECONNRESET")
      },
    ),
  )

  it.effect.each([
    [200, "late"],
    [500, "ECONNRESET"],
  ])("answers before the runtime gives up at ten minutes, and a %i after that is read as %s", ([status, outcome]) =>
    withRoute(
      () => undefined,
      function* ({ post, hold, seen }) {
        yield* hold
        const posting = yield* Effect.forkChild(post())
        yield* eventually(() => seen.length > 0)
        yield* TestClock.adjust("599 seconds")
        const response = yield* Fiber.join(posting)
        seen[0].writeHead(status).end("late")
        expect(response.statusCode).toBe(200)
        expect(yield* Effect.promise(() => text(response).catch(({ code }) => code))).toBe(outcome)
      },
    )(),
  )

  it.live.each([false, true])(
    "reads from the endpoint no faster than the runtime reads from it (stream: %s)",
    (stream) => {
      const event = `data: {"padding":"${"x".repeat(2 ** 20)}"}\n\n`
      let written = 0
      const flood = async (response) => {
        for (; written < 400; written++) if (!response.write(event)) await once(response, "drain")
      }
      return withRoute(flood, function* ({ post, hold }) {
        yield* hold
        yield* post({ sent: JSON.stringify({ stream }) })
        yield* Effect.promise(async () => {
          for (let before = -1; before !== written; await sleep(300)) before = written
        })
        expect(written).toBeLessThan(100)
      })()
    },
  )
})

it.live(
  "the default client refuses a name that resolves to a private address",
  withRoute(answer, function* ({ endpoint, seen }) {
    const client = (yield* EndpointClient).for({ ...endpoint, allowPrivateNetwork: false })
    const error = yield* Effect.flip(client.get(endpoint.baseUrl.replace("127.0.0.1", "localhost")))
    expect(error.cause.message).toContain("localhost has a private address")
    expect(seen).toEqual([])
  }),
)
