// The lock between processes that share a home.
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { spawn } from "node:child_process"
import { once } from "node:events"
import { readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { attempt, Bindings, layers } from "../../src/index.ts"
import { onOwnRuntime, waitFor } from "./world.js"

/** A process in which `body` runs with `claim`, an effect that takes the conversation "c". It is killed with the scope. */
const another = (home, body) =>
  Effect.acquireRelease(
    Effect.sync(() => {
      const program = `
        import * as Effect from "effect/Effect"
        import * as fs from "node:fs"
        import { Bindings, layers } from "./src/index.ts"
        const home = process.argv[1]
        const claim = Effect.flatMap(Bindings, (bindings) => bindings.claim({ id: "c", home }))
        await Effect.runPromise(Effect.gen(function* () { ${body} }).pipe(Effect.scoped, Effect.provide(layers.bindings)))`
      const stdio = ["ignore", "pipe", "inherit"]
      const child = spawn(process.execPath, ["--input-type=module", "--eval", program, home], { stdio })
      const [spoke, exited] = [once(child.stdout, "data"), once(child, "exit")]
      return { child, spoke: Effect.promise(() => spoke), exited: Effect.promise(() => exited) }
    }),
    ({ child, exited }) => (child.kill("SIGKILL"), exited),
  )

const holder = (home) =>
  Effect.tap(another(home, `yield* claim; console.log("held"); yield* Effect.sleep("1 day")`), ({ spoke }) => spoke)

const lockFiles = (home) => readdirSync(join(home, "bindings")).filter((name) => !name.endsWith(".json"))

it.live(
  "processes that take over a dead one's lock have it one at a time, and leave no file",
  onOwnRuntime({}, function* ({ home }) {
    const dead = yield* holder(home)
    const counter = join(home, "counter")
    writeFileSync(counter, "0")
    const count = `
      console.log("ready")
      yield* Effect.gen(function* () {
        yield* claim
        const before = Number(fs.readFileSync(home + "/counter", "utf8"))
        yield* Effect.sleep(1)
        fs.writeFileSync(home + "/counter", String(before + 1))
      }).pipe(Effect.scoped, Effect.repeat({ times: 99 }))`
    const rivals = yield* Effect.replicateEffect(another(home, count), 4)
    yield* Effect.forEach(rivals, ({ spoke }) => spoke)
    dead.child.kill("SIGKILL")
    expect(yield* Effect.forEach(rivals, ({ exited }) => exited)).toEqual(Array(4).fill([0, null]))
    expect(readFileSync(counter, "utf8")).toBe("400")
    expect(lockFiles(home)).toEqual([])
  }),
)

it.effect("the empty file that a dead process or a full disk leaves costs no time", () =>
  onOwnRuntime({}, function* ({ home }) {
    const { child, exited } = yield* holder(home)
    child.kill("SIGKILL")
    yield* exited
    expect(lockFiles(home).map((name) => readFileSync(join(home, "bindings", name), "utf8"))).toEqual([""])
    // The clock is the test's, and is never moved.
    const claim = Effect.flatMap(Bindings, (bindings) => bindings.claim({ id: "c", home }))
    expect((yield* Effect.scoped(claim)).durable).toBe(true)
  })(),
)

it.live(
  "a process that waits is not passed by one that keeps taking the conversation",
  onOwnRuntime({}, function* ({ home }) {
    const busy = `yield* Effect.forever(Effect.scoped(Effect.all([claim, Effect.sync(console.log), Effect.sleep(200)])))`
    yield* (yield* another(home, busy)).spoke
    expect((yield* attempt({ conversation: "c", prompt: "go" })).text).toBe("ok")
  }),
)

it.live(
  "a turn gives up on a process that keeps the conversation, and names the setting",
  onOwnRuntime({ settings: { queueTimeoutSeconds: 1 } }, function* ({ home }) {
    yield* holder(home)
    const { message } = yield* Effect.flip(attempt({ conversation: "c", prompt: "go" }))
    expect(message).toMatch(/Another process has had this conversation.*queueTimeoutSeconds/)
  }),
)

it.live(
  "two stores in one process exclude each other too",
  onOwnRuntime({}, function* ({ home }) {
    const order = []
    const using = (name, body) =>
      Effect.flatMap(Bindings, (bindings) => bindings.claim({ id: "c", home })).pipe(
        Effect.andThen(body),
        Effect.map(() => order.push(name)),
        Effect.scoped,
        Effect.provide(layers.bindings, { local: true }),
      )
    const awaited = waitFor(() => lockFiles(home).length === 2)
    const first = yield* Effect.forkChild(using("first", awaited))
    yield* waitFor(() => readdirSync(home).includes("bindings") && lockFiles(home).length === 1)
    yield* Effect.andThen(using("second", Effect.void), Fiber.join(first))
    expect(order).toEqual(["first", "second"])
  }),
)
