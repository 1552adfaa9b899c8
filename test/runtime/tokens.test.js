// Tokens that expire, on the real runtime.
import { expect, it } from "@effect/vitest"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { once } from "node:events"
import { createServer, request as forward } from "node:http"
import { attempt, compact, layer, models, quota } from "../../src/index.ts"
import { allAtOnce, loggingTo, plainTool, rowsOf } from "../support/core.js"
import { runtimesUnder } from "../support/linux.js"
import { call } from "../support/script.js"
import { makeWorld } from "./world.js"

/** Stands before the scripted GitHub, and refuses each request whose token has expired. */
const openGate = (target, isExpired) =>
  Effect.acquireRelease(
    Effect.promise(async () => {
      const server = createServer((request, response) => {
        const { method, headers, url } = request
        if (isExpired(headers.authorization?.split(" ")[1]))
          return response
            .writeHead(401, { "content-type": "application/json" })
            .end('{"message":"Bad credentials","status":"401"}')
        const onward = forward(target + url, { method, headers }, (answer) =>
          answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
        )
        request.pipe(onward.on("error", () => response.destroy()))
      })
      await once(server.listen(0, "127.0.0.1"), "listening")
      return server
    }),
    (server) => Effect.sync(() => server.close().closeAllConnections()),
  ).pipe(Effect.map((server) => `http://127.0.0.1:${server.address().port}`))

const Tokens = Context.Service("Tokens")

/** The app has one token for each user, and gets another only when that one is rejected. */
const test = (name, script, body) =>
  it.live(name, () =>
    Effect.gen(function* () {
      const world = yield* makeWorld(script)
      const [expired, serials, rejections] = [new Set(), {}, []]
      const url = yield* openGate(world.model.url, (token) => expired.has(token))
      const current = (id) => `${id}-${(serials[id] ??= 1)}`
      const tokenOf = (id, rejected) => {
        if (rejected && rejections.push(Redacted.value(rejected)) && Redacted.value(rejected) === current(id))
          serials[id]++
        return Redacted.make(current(id))
      }
      const as = (id) => ({
        conversation: id,
        credential: { profile: { id, token: ({ rejected }) => Effect.map(Tokens, (find) => find(id, rejected)) } },
      })
      const used = () => world.model.requests.map(({ headers }) => headers.authorization.slice(7))
      const environment = { ...world.options.environment, COPILOT_API_URL: url, COPILOT_DEBUG_GITHUB_API_URL: url }
      yield* Effect.gen(() =>
        body({ ...world, as, used, rejections, expired, expire: (id) => expired.add(current(id)) }),
      ).pipe(
        Effect.provide(layer({ ...world.options, environment })),
        Effect.provideService(Tokens, tokenOf),
        loggingTo(world.log),
      )
    }),
  )

test(
  "a turn outlasts two tokens on one runtime, and each tool runs once",
  [call("work"), call("work"), "Done.", "Next."],
  function* ({ as, expire, used, rejections, home, log }) {
    const pids = []
    const work = () => Effect.sync(() => (expire("ann"), `run ${pids.push(runtimesUnder(home).map(({ pid }) => pid))}`))
    const turn = { ...as("ann"), tools: [plainTool("work", work)] }
    expect((yield* attempt({ ...turn, prompt: "Work." })).text).toBe("Done.")
    expect((yield* attempt({ ...turn, prompt: "And?" })).text).toBe("Next.")

    expect([used(), rejections]).toEqual([
      ["ann-1", "ann-2", "ann-3", "ann-3"],
      ["ann-1", "ann-2"],
    ])
    expect((yield* rowsOf("ann")).join()).toBe(
      "user: Work.,assistant:,tool: run 1,assistant:,tool: run 2,assistant: Done.,user: And?,assistant: Next.",
    )
    const [runtime, ...others] = runtimesUnder(home)
    expect([pids, others]).toEqual([[[runtime.pid], [runtime.pid]], []])
    expect(JSON.stringify([runtime.env, log])).not.toMatch(/ann-\d/)
  },
)

test(
  "a token that expires before or between calls is replaced, for each user apart",
  ["ok"],
  function* ({ as, expire, used, rejections, home }) {
    const users = ["ann", "bob"]
    const calls = [
      (user) => attempt({ ...user, prompt: "One." }),
      (user) => attempt({ ...user, prompt: "Two." }),
      (user) => attempt({ ...user, conversation: undefined, prompt: "Alone." }),
      compact,
      models,
      quota,
    ]
    for (const ask of calls) {
      users.forEach(expire)
      yield* allAtOnce(users, (id) => ask(as(id)))
    }
    for (const id of users) {
      expect(rejections.filter((token) => token.startsWith(id))).toEqual(calls.map((_, at) => `${id}-${at + 1}`))
      expect(used().filter((token) => token.startsWith(id))).toEqual([2, 3, 4, 5].map((serial) => `${id}-${serial}`))
      expect(yield* rowsOf(id)).toEqual(["user: One.", "assistant: ok", "user: Two.", "assistant: ok"])
    }
    expect(runtimesUnder(home)).toHaveLength(2)
  },
)

test(
  "the app is asked once, and a turn whose new token is no better fails, never on the operator's",
  ["ok"],
  function* ({ as, expired, used, rejections }) {
    for (const token of ["ann-1", "ann-2", "fixed"]) expired.add(token)
    const failureOf = (turn) => Effect.flip(attempt({ ...turn, prompt: "Hi." }))
    const withToken = (token) => ({ credential: { profile: { id: "bob", token } } })
    expect([(yield* failureOf(as("ann"))).reason, rejections]).toEqual(["auth", ["ann-1"]])
    expect((yield* failureOf(withToken(() => Effect.succeed(Redacted.make("fixed"))))).reason).toBe("auth")

    for (const token of [() => Effect.undefined, () => Effect.fail(new Error("SECRET")), () => Effect.die("SECRET")]) {
      const { _tag, message } = yield* failureOf(withToken(token))
      expect([_tag, message.includes('"bob"'), message.includes("SECRET")]).toEqual(["AuthIncomplete", true, false])
    }
    expect(used()).toEqual([])
  },
)
