import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import * as Redacted from "effect/Redacted"
import * as Scope from "effect/Scope"
import { SqlClient } from "effect/sql/SqlClient"
import { fork } from "node:child_process"
import { once } from "node:events"
import { rmSync } from "node:fs"
import { join } from "node:path"
import * as Cluster from "../../src/library/cluster.ts"
import { postgresAt } from "./postgres.js"
import { freePort, readOrEmpty, scratch, until } from "./system.js"

export const secret = Redacted.make("made-up-secret-of-the-cluster")

/** A client in this process, and a way to add runners. Each has a process and a home of its own, as on another machine. */
export const startCluster = async (url, model, { takeoverSeconds, waitSeconds, onLog = () => {} } = {}) => {
  const folder = scratch("cluster")
  const toolLog = join(folder, "tools.jsonl")
  const runners = []
  const app = ManagedRuntime.make(Layer.provideMerge(Cluster.layerClient({ takeoverSeconds, secret }), postgresAt(url)))
  const query = (text) => app.runPromise(Effect.flatMap(SqlClient, (sql) => sql.unsafe(text)))
  const isLive = ({ child }) => child.exitCode === null && child.signalCode === null

  const addRunner = async () => {
    const port = await freePort()
    const home = join(folder, String(port))
    const settings = JSON.stringify({ url, port, takeoverSeconds, toolLog, copilotHome: home })
    const child = fork(join(import.meta.dirname, "runnerProcess.js"), [settings], {
      env: {
        PATH: process.env.PATH,
        HOME: folder,
        COPILOT_EFFECT_CLUSTER_SECRET: ` ${Redacted.value(secret)}\n`,
        ...model.environment,
      },
      execArgv: ["--expose-gc"],
      silent: true,
    })
    const runner = { child, port, home, exited: once(child, "exit"), log: "" }
    for (const output of [child.stdout, child.stderr])
      output.on("data", (text) => ((runner.log += text), onLog(port, text)))
    runners.push(runner)
    const [word] = await Promise.race([once(child, "message"), runner.exited])
    if (word !== "ready") throw new Error(`The runner did not start:\n${runner.log}`)
    return runner
  }

  return {
    folder,
    query,
    addRunner,
    run: (effect, options) => app.runPromise(effect, options),
    client: await app.runPromise(Scope.provide(Cluster.client("worker", { waitSeconds }), app.scope)),
    live: () => runners.filter(isLive),
    /** Waits until the live runners have equal shares of all the shards. */
    settled: () =>
      until(async () => {
        const shares = await query(
          "SELECT address, CAST(COUNT(*) AS INTEGER) AS shards FROM cluster_locks GROUP BY address",
        )
        const live = runners.filter(isLive)
        const shareOf = ({ port }) => shares.find(({ address }) => address.endsWith(`:${port}`))?.shards
        return live.every((runner) => shareOf(runner) === 300 / live.length)
      }),
    /** The runner that sent this request to the model. */
    senderOf: ({ system }) => runners.find(({ port }) => system.includes(`port ${port}.`)),
    toolRuns: () =>
      readOrEmpty(toolLog)
        .split("\n")
        .filter(Boolean)
        .map((line) => JSON.parse(line)),
    close: async () => {
      await app.dispose()
      for (const { child } of runners.filter(isLive)) for (const signal of ["SIGCONT", "SIGTERM"]) child.kill(signal)
      await Promise.all(runners.map(({ exited }) => exited))
      rmSync(folder, { recursive: true, force: true, maxRetries: 3 })
    },
  }
}

/** What a caller that shows a turn's events has on its screen: each reply's text, then what it has of the next. */
export const shownBy = (events) => {
  const texts = [""]
  for (const event of events) {
    if (event._tag === "TextDelta") texts[texts.length - 1] += event.delta
    if (event._tag === "TextReplaced") texts[texts.length - 1] = event.text
    if (event._tag === "Replied") texts.push("")
  }
  return texts
}
