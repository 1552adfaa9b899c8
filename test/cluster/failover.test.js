import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { afterAll, beforeAll, expect, inject, it } from "vitest"
import { startModelServer } from "../../src/testing/index.ts"
import { shownBy, startCluster } from "../support/cluster.js"
import { runtimesUnder } from "../support/linux.js"
import { createDatabase } from "../support/postgres.js"
import { call, toolResultsIn } from "../support/script.js"
import { until } from "../support/system.js"

let [model, cluster] = []
beforeAll(async () => {
  model = await startModelServer(["ok"])
  cluster = await startCluster(await createDatabase(inject("postgres")), model, { takeoverSeconds: 4 })
  await Promise.all([cluster.addRunner(), cluster.addRunner()])
  await cluster.settled()
})
afterAll(async () => {
  await cluster.close()
  await model.close()
})

it("when a runner is killed in mid-reply, the other ends the turn on the same stream, and the tool has run once", async () => {
  model.play([call("work"), { text: ["It is ", "half"], ending: "hang" }, { text: ["It is ", "all done."] }, "Next."])
  const events = []
  const turn = { conversation: "c", user: "ann", turnId: "1", prompt: "Work." }
  const streaming = cluster.run(
    Stream.runForEach(cluster.client.stream(turn), (event) => Effect.sync(() => events.push(event))),
  )
  await until(() => shownBy(events).includes("It is half"))
  await cluster.run(cluster.client.send({ ...turn, turnId: "2", prompt: "And then?" }))
  const first = cluster.senderOf(model.requests[1])
  first.child.kill("SIGKILL")
  await streaming

  expect(events.map(({ _tag }) => _tag)).toContain("TextReplaced")
  expect(shownBy(events)).toEqual(["", "It is all done.", ""])
  expect(events.filter(({ _tag }) => _tag === "ToolFinished")).toHaveLength(1)
  expect(events.at(-1).result.text).toBe("It is all done.")
  expect(cluster.senderOf(model.requests[2])).not.toBe(first)
  expect(model.requests[2].messages.slice(1)).toEqual(model.requests[1].messages.slice(1))
  expect(toolResultsIn(model.requests[2])).toEqual(["done"])
  expect(cluster.toolRuns()).toHaveLength(1)

  expect((await cluster.run(cluster.client.attempt({ ...turn, turnId: "2", prompt: "And then?" }))).text).toBe("Next.")
  const { entries } = await cluster.run(cluster.client.history(turn))
  expect(entries.map(({ row }) => row.text)).toEqual(["Work.", "", "done", "It is all done.", "And then?", "Next."])
  await until(() => runtimesUnder(first.home).length === 0)

  expect(model.requests.map(({ headers }) => headers.authorization)).toEqual(
    Array(4).fill("Bearer made-up-token-of-ann"),
  )
  const tables = await cluster.query("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
  const all = JSON.stringify(
    await Promise.all(
      tables.map(({ tablename }) => cluster.query(`SELECT CAST(stored AS TEXT) FROM ${tablename} AS stored`)),
    ),
  )
  expect(all).toContain("And then?")
  expect(all).not.toContain("made-up-token")
})
