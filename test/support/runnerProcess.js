// A runner of the agent `worker`, in a process of its own. Its tool `work` notes each call in a file.
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Logger from "effect/Logger"
import * as Schema from "effect/Schema"
import { appendFileSync } from "node:fs"
import * as Copilot from "../../src/index.ts"
import * as Cluster from "../../src/library/cluster.ts"
import { user } from "./core.js"
import { postgresAt } from "./postgres.js"

const { url, port, takeoverSeconds, copilotHome, toolLog } = JSON.parse(process.argv[2])

const released = Effect.callback(
  (resume) => void process.on("message", (word) => word === "release" && resume(Effect.void)),
)

const work = Copilot.tool({
  name: "work",
  description: "Works.",
  parameters: Schema.Struct({ millis: Schema.optionalKey(Schema.Finite), hold: Schema.optionalKey(Schema.Boolean) }),
  handler: Effect.fnUntraced(function* ({ millis, hold }, { id }) {
    // A write to a file is done when the call returns, so not even a kill loses it.
    appendFileSync(toolLog, `${JSON.stringify({ id, pid: process.pid })}\n`)
    if (hold) yield* released
    if (millis) yield* Effect.sleep(millis)
    return "done"
  }),
})

process.on("disconnect", () => process.kill(process.pid, "SIGTERM"))
process.on("message", (word) => {
  if (word !== "measure") return
  globalThis.gc()
  process.send(process.memoryUsage())
})

Cluster.agent("worker", {
  model: "scripted",
  // The model can so tell which runner is asking.
  instructions: `You run on port ${port}.`,
  tools: [work],
  account: (turn) => Effect.succeed({ credential: user(`made-up-token-of-${turn.user ?? "all"}`) }),
}).pipe(
  Layer.tap(() => Effect.sync(() => process.send("ready"))),
  Layer.provide(Cluster.layerRunner({ host: "127.0.0.1", port, takeoverSeconds })),
  Layer.provide(Copilot.layer({ copilotHome, shareRuntime: true })),
  Layer.provide(postgresAt(url)),
  Layer.launch,
  Effect.ensuring(Effect.sync(() => process.channel?.unref())),
  Effect.provide(Logger.layer([Logger.consoleLogFmt])),
  NodeRuntime.runMain,
)
