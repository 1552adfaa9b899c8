import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { join } from "node:path"
import { attempt, compact, reset } from "../../src/index.ts"
import { allAtOnce, plainTool, user } from "../support/core.js"
import { runtimesUnder } from "../support/linux.js"
import { logIn } from "../support/login.js"
import { call, conversationIn } from "../support/script.js"
import { filesHolding } from "../support/system.js"
import { startServer } from "./server.js"
import { makeWorld, onOwnRuntime, onRuntime } from "./world.js"

const say = (prompt, more) => attempt({ conversation: "c", prompt, ...more })

it.live(
  "native SDK hooks run",
  onRuntime({}, function* ({ last }) {
    yield* say("go", { hooksConfig: { onUserPromptSubmitted: () => ({ modifiedPrompt: "FROM-THE-HOOK" }) } })
    expect(last().last).toContain("FROM-THE-HOOK")
  }),
)

it.live(
  "one that throws is logged",
  onRuntime({}, function* ({ log }) {
    yield* say("go", { hooksConfig: { onUserPromptSubmitted: () => Promise.reject(new Error("a bug")) } })
    expect(log).toEqual(["onUserPromptSubmitted crashed"])
  }),
)

it.live("with telemetry on, the runtime's spans join the attempt's trace", () =>
  Effect.scoped(
    Effect.gen(function* () {
      const { app, home, options } = yield* makeWorld()
      options.environment.COPILOT_OTEL_FILE_EXPORTER_PATH = join(home, "spans.jsonl")
      const { traceId } = yield* app(
        Effect.zipRight(say("go", { enableSessionTelemetry: true }), Effect.currentSpan).pipe(Effect.withSpan("app")),
      )
      expect(filesHolding(home, traceId)).toContain(join(home, "spans.jsonl"))
    }),
  ),
)

it.live(
  "someone who logs in under the home gets a turn, with no restart",
  onOwnRuntime({ settings: { environment: { COPILOT_GITHUB_TOKEN: "" } } }, function* ({ home, last }) {
    expect((yield* Effect.flip(say("go"))).reason).toBe("signed-out")
    logIn(home, "made-up-login")
    yield* say("go")
    expect(last().headers.authorization).toBe("Bearer made-up-login")
  }),
)

it.live(
  "a GitHub Enterprise host reaches the runtime, however it is typed",
  onOwnRuntime({}, function* ({ home }) {
    for (const githubHost of ["acme.ghe.com", " https://Acme.ghe.com/ "])
      yield* say("go", { credential: { githubHost } })
    expect(runtimesUnder(home).map(({ env }) => env.COPILOT_GH_HOST)).toEqual(["acme.ghe.com"])
  }),
)

it.live(
  "one runtime can serve many users, each request with its own token",
  onOwnRuntime({ settings: { shareRuntime: true } }, function* ({ home, model }) {
    const names = ["alice", "bob", "carol"]
    yield* Effect.forEach(
      names,
      (name) => attempt({ conversation: name, prompt: `I am ${name}`, credential: user(name) }),
      { concurrency: 3 },
    )
    expect(
      model.requests.map(({ last, headers }) => last.endsWith(headers.authorization.replace("Bearer", "I am"))),
    ).toEqual([true, true, true])
    expect(runtimesUnder(home)).toHaveLength(1)
    expect(JSON.stringify(runtimesUnder(home))).not.toMatch(/alice|bob|carol/)
  }),
)

describe("runtime servers", () => {
  it.scopedLive("serve every turn while one of two is down", () =>
    Effect.gen(function* () {
      const world = yield* makeWorld()
      const servers = [yield* startServer(world), yield* startServer(world)]
      world.options.servers = servers
      yield* servers[0].kill
      yield* world.app(allAtOnce(Array(60).keys(), (n) => say("go", { conversation: `c${n}` })))
      expect(world.model.requests).toHaveLength(60)
    }),
  )

  it.scopedLive("keep a conversation on one, and rebuild it on the other when that is killed", () =>
    Effect.gen(function* () {
      const world = yield* makeWorld([call("work"), "ok"])
      const servers = [yield* startServer(world), yield* startServer(world)]
      world.options.servers = servers
      yield* world.app(
        Effect.gen(function* () {
          for (const word of ["apple", "banana"]) yield* say(word, { tools: [plainTool("work")] })
          expect(world.rebuilds()).toEqual([])
          const used = servers.filter((server) => server.sessions().length > 0)
          expect(used).toHaveLength(1)

          yield* used[0].kill
          expect((yield* say("cherry")).text).toBe("ok")
          expect(conversationIn(world.last())).toMatch(/apple[^]*work ran[^]*banana[^]*cherry/)
          expect(world.log).toContainEqual(expect.stringContaining("the history is quoted"))

          const [other] = servers.filter((server) => server !== used[0])
          world.model.play(["THE-SUMMARY", "ok"])
          expect((yield* compact({ conversation: "c" })).summary).toBe("THE-SUMMARY")
          expect(world.last().last).toMatch(/apple[^]*cherry[^]*summary/)
          yield* say("damson")
          expect(conversationIn(world.last())).toMatch(/THE-SUMMARY[^]*damson/)
          expect(other.sessions()).toHaveLength(1)
          yield* reset({ conversation: "c" })
          expect(other.sessions()).toEqual([])

          expect((yield* Effect.flip(say("no", { endpoint: world.endpoint() }))).message).toContain(
            "Use BYOK without `servers`",
          )
          expect((yield* Effect.flip(say("no", { credential: { useLoggedInUser: true } }))).message).toContain(
            "Give the attempt a token",
          )
        }),
      )
    }),
  )
})
