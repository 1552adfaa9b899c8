import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { execFile } from "node:child_process"
import { promisify } from "node:util"
import { root } from "../support/system.js"
import { makeWorld } from "./world.js"

/** A reply that no pipe holds at once. */
const longReply = "x".repeat(2_000_000)

/** Takes a turn in an app of its own, and gives the reply or the error's tag. It fails if the app never exits. */
const outcomeInApp = (options, { before = "", after = "" } = {}) => {
  const program = `
    import * as Effect from "effect/Effect"
    import { subscribe } from "node:diagnostics_channel"
    import { attempt, layer } from "./src/index.ts"
    const options = JSON.parse(process.argv[1])
    ${before}
    const turn = attempt({ conversation: "c", prompt: "go" }).pipe(
      Effect.match({ onSuccess: ({ text }) => text, onFailure: ({ _tag }) => _tag }),
      Effect.tap(Effect.sync(() => { ${after} })),
    )
    console.log(await Effect.runPromise(Effect.provide(turn, layer(options))))`
  const args = ["--input-type=module", "--eval", program, JSON.stringify(options)]
  return Effect.promise(() => promisify(execFile)(process.execPath, args, { cwd: root, timeout: 120_000 })).pipe(
    Effect.map(({ stdout }) => stdout.trim().split("\n").at(-1)),
  )
}

/** Has the app's first runtime die at the first chunk that holds `text`, of which only the part up to `end` arrives. */
const cutting = (text, end) => `
  let runtimes = 0
  subscribe("child_process", ({ process: child }) => runtimes++ === 0 && child.once("spawn", () => {
    const push = child.stdout.push.bind(child.stdout)
    child.stdout.push = (chunk) => {
      if (chunk && child.killed) return true
      if (!chunk?.includes(${JSON.stringify(text)})) return push(chunk)
      child.kill("SIGKILL")
      return push(chunk.subarray(0, ${end}))
    }
  }))`

// These run at once, because they mostly wait.
describe.concurrent("an app exits once its layer has closed", () => {
  it.live.each([
    ["greeting was cut in the middle", "protocolVersion", "-1"],
    ["reply was cut in the middle", "xxxxxxxx", "-1"],
    [
      "message was cut between its header and its body",
      "session.usage_info",
      `chunk.lastIndexOf('{"jsonrpc"', chunk.indexOf("session.usage_info"))`,
    ],
  ])("after its runtime's %s", ([, text, end]) =>
    Effect.gen(function* () {
      const { options } = yield* makeWorld(text === "xxxxxxxx" ? [longReply, "second try"] : ["second try"])
      const after = 'if (runtimes !== 2) throw new Error("Nothing was cut.")'
      expect(yield* outcomeInApp(options, { before: cutting(text, end), after })).toBe("second try")
    }),
  )

  it.live("while its runtime is frozen", () =>
    Effect.gen(function* () {
      const { options } = yield* makeWorld()
      const before = 'let runtime; subscribe("child_process", ({ process: child }) => (runtime = child))'
      expect(yield* outcomeInApp(options, { before, after: 'runtime.kill("SIGSTOP")' })).toBe("ok")
    }),
  )
})
