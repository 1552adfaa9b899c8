import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { join } from "node:path"
import { attempt } from "../../src/index.ts"
import { user } from "../support/core.js"
import { runtimesUnder } from "../support/linux.js"
import { logIn } from "../support/login.js"
import { filesHolding } from "../support/system.js"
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
        Effect.andThen(say("go", { enableSessionTelemetry: true }), Effect.currentSpan).pipe(Effect.withSpan("app")),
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
      yield* say("go", { credential: { githubHost, useEnvironment: true } })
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
