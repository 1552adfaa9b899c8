import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { execFile } from "node:child_process"
import { connect, createServer } from "node:net"
import { promisify } from "node:util"
import { listen } from "../support/network.js"
import { root } from "../support/system.js"
import { startServer } from "./server.js"
import { makeWorld } from "./world.js"

/** A reply that no pipe holds at once. */
const longReply = "x".repeat(2_000_000)

/** Takes a turn in an app of its own, and gives the reply or the error's tag. It fails if the app never exits. */
const outcomeInApp = (options, { before = "", after = "" } = {}) => {
  const program = `
    import * as Effect from "effect/Effect"
    import * as Redacted from "effect/Redacted"
    import { subscribe } from "node:diagnostics_channel"
    import { attempt, layer } from "./src/index.ts"
    const options = JSON.parse(process.argv[1], (key, value) => (key === "connectionToken" ? Redacted.make(value) : value))
    ${before}
    const turn = attempt({ conversation: "c", prompt: "go" }).pipe(
      Effect.match({ onSuccess: ({ text }) => text, onFailure: ({ _tag }) => _tag }),
      Effect.tap(() => { ${after} }),
    )
    console.log(await Effect.runPromise(Effect.provide(turn, layer(options))))`
  const args = ["--input-type=module", "--eval", program, JSON.stringify(options)]
  return Effect.promise(() => promisify(execFile)(process.execPath, args, { cwd: root, timeout: 120_000 })).pipe(
    Effect.map(({ stdout }) => stdout.trim().split("\n").at(-1)),
  )
}

const onPort = ({ options }, port) => ({
  ...options,
  servers: [{ url: `127.0.0.1:${port}`, connectionToken: "made-up" }],
})

/** Passes connections on to a port, and ends each with what `cut` gives for the first chunk that holds `text`. */
const startCutter = Effect.fnUntraced(function* (port, text, cut) {
  const cutter = createServer((near) => {
    const far = connect(port, "127.0.0.1")
    for (const socket of [near, far]) socket.on("error", () => {})
    near.pipe(far).on("data", (chunk) => {
      if (!chunk.includes(text)) return near.write(chunk)
      near.end(cut(chunk))
      far.destroy()
    })
  })
  const listening = yield* Effect.acquireRelease(
    Effect.promise(() => listen(cutter)),
    ({ close }) => Effect.sync(close),
  )
  return listening.port
})

const beforeLastByte = (chunk) => chunk.subarray(0, -1)
const afterHeader = (chunk) => chunk.subarray(0, chunk.lastIndexOf('{"jsonrpc"'))

// These run at once, because they mostly wait.
describe.concurrent("an app exits once its layer has closed", () => {
  it.scopedLive("after its runtime was killed in the middle of a message", () =>
    Effect.gen(function* () {
      const { options } = yield* makeWorld([longReply, "second try"])
      const before = `
        subscribe("child_process", ({ process: child }) =>
          child.once("spawn", () => child.stdout.on("data", (chunk) => chunk.includes("xxxxxxxx") && child.kill("SIGKILL"))))`
      expect(yield* outcomeInApp(options, { before })).toBe("second try")
    }),
  )

  it.scopedLive.each([
    ["greeting was cut in the middle", "protocolVersion", beforeLastByte, "RuntimeStartFailed"],
    ["reply was cut in the middle", "xxxxxxxx", beforeLastByte, "RuntimeLost"],
    ["message was cut between its header and its body", "assistant.turn_start", afterHeader, "RuntimeLost"],
  ])("after a runtime server's %s", ([, text, cut, outcome]) =>
    Effect.gen(function* () {
      const world = yield* makeWorld([longReply])
      const port = yield* startCutter((yield* startServer(world)).port, text, cut)
      expect(yield* outcomeInApp(onPort(world, port))).toBe(outcome)
    }),
  )

  it.scopedLive("while its runtime server is frozen", () =>
    Effect.gen(function* () {
      const world = yield* makeWorld()
      const { pid, port } = yield* startServer(world)
      expect(yield* outcomeInApp(onPort(world, port), { after: `process.kill(${pid}, "SIGSTOP")` })).toBe("ok")
    }),
  )
})
