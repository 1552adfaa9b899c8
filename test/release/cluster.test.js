// Runners in processes of their own, on PostgreSQL, and each way in which one can go.
import * as Effect from "effect/Effect"
import * as Stream from "effect/Stream"
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest"
import { startModelServer } from "../../src/testing/index.ts"
import { shownBy, startCluster } from "../support/cluster.js"
import { png } from "../support/images.js"
import { runtimesUnder } from "../support/linux.js"
import { createDatabase, startPostgres } from "../support/postgres.js"
import { call, toolResultsIn } from "../support/script.js"
import { until } from "../support/system.js"

let postgres
beforeAll(async () => void (postgres = await startPostgres()))
afterAll(() => postgres.close())

const turn = { conversation: "c", turnId: "1", prompt: "Work." }
const held = call("work", { hold: true })

/** Starts two runners, and a turn on one of them. */
const begin = async (script, takeoverSeconds = 4) => {
  const model = await startModelServer(script)
  const cluster = await startCluster(await createDatabase(postgres.url), model, { takeoverSeconds })
  onTestFinished(() => Promise.all([cluster.close(), model.close()]))
  await Promise.all([cluster.addRunner(), cluster.addRunner()])
  await cluster.settled()

  const events = []
  const following = Stream.runForEach(cluster.client.stream(turn), (event) => Effect.sync(() => events.push(event)))
  const ended = cluster.run(Effect.result(following))
  await until(() => model.requests.length > 0)
  const texts = async () => (await cluster.run(cluster.client.history(turn))).entries.map(({ row }) => row.text)
  const inTool = () => until(() => cluster.toolRuns().length > 0)
  return { ...cluster, model, events, ended, texts, inTool, owner: cluster.senderOf(model.requests[0]) }
}

const unknown = expect.stringContaining("its outcome is unknown")

it("a tool whose runner is killed does not run again, and the model and the caller are told so", async () => {
  const { owner, model, events, ended, texts, inTool, toolRuns } = await begin([held, "Unsure."])
  await inTool()
  owner.child.kill("SIGKILL")
  await ended
  expect(await texts()).toEqual(["Work.", "", unknown, "Unsure."])
  expect(toolResultsIn(model.requests.at(-1))).toEqual([unknown])
  expect(events.flatMap(({ result }) => result?.text ?? [])).toEqual([unknown, "Unsure."])
  expect(toolRuns()).toHaveLength(1)
})

it("a frozen runner loses its conversation, and stores nothing when it wakes", async () => {
  const { owner, events, ended, texts, inTool, toolRuns, settled, run, client } = await begin([
    held,
    "Unsure.",
    "Next.",
  ])
  await inTool()
  owner.child.kill("SIGSTOP")
  await ended
  expect(shownBy(events)).toEqual(["", "Unsure.", ""])

  owner.child.send("release")
  owner.child.kill("SIGCONT")
  await until(() => owner.log.includes("another took the conversation"))
  await settled()
  expect((await run(client.attempt({ conversation: "c", prompt: "And?" }))).text).toBe("Next.")
  expect([await texts(), toolRuns().length]).toEqual([["Work.", "", unknown, "Unsure.", "And?", "Next."], 1])
})

it("a runner that freezes inside a transaction does not keep the rows from the others", async () => {
  const { owner, ended, texts, inTool, query } = await begin([held, "Done."])
  await inTool()
  await query("CREATE SEQUENCE once")
  await query(`
    CREATE FUNCTION linger() RETURNS trigger AS 'BEGIN IF nextval(''once'') = 1 THEN PERFORM pg_sleep(2); END IF; RETURN NEW; END' LANGUAGE plpgsql`)
  await query("CREATE TRIGGER linger BEFORE INSERT ON cluster_replies FOR EACH ROW EXECUTE FUNCTION linger()")
  owner.child.send("release")
  await until(async () => (await query("SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'")).length > 0)
  owner.child.kill("SIGSTOP")
  await ended
  await until(async () => (await query("SELECT id FROM cluster_replies")).length > 0)
  expect(await texts()).toEqual(["Work.", "", "done", "Done."])
})

it("a runner that is asked to stop lets its tool end, and hands over without waiting to be missed", async () => {
  const script = ({ system, last }) =>
    last !== "done" ? held : system === model.requests[0].system ? { ending: "hang" } : "Done."
  const { owner, model, ended, events, texts, inTool, toolRuns, query } = await begin(script, 3600)
  await inTool()
  owner.child.kill("SIGTERM")
  await until(async () => (await query("SELECT address FROM cluster_runners")).length === 1)
  owner.child.send("release")
  await ended
  expect([await texts(), shownBy(events)]).toEqual([
    ["Work.", "", "done", "Done."],
    ["", "Done.", ""],
  ])
  // `runMain` gives this code after an interruption, and 1 after any failure.
  expect(await owner.exited).toEqual([130, null])
  expect(toolRuns()).toHaveLength(1)
  await until(() => runtimesUnder(owner.home).length === 0)
})

it("a stop and a steering message that are sent while the runner is dead reach the next one", async () => {
  const script = ({ last }) =>
    last.endsWith("Be brief.")
      ? { text: "Brief", ending: "hang" }
      : { text: "Long", pauseMillis: 2000, beforeDelta: () => gate.promise }
  const gate = Promise.withResolvers()
  const { owner, ended, events, texts, run, client, addRunner, senderOf, model } = await begin(script)
  owner.child.kill("SIGKILL")
  const steering = run(client.steer({ conversation: "c", text: "Be brief." }))
  await until(() => model.requests.length > 1)
  gate.resolve()
  expect(await steering).toBe(true)
  await until(() => shownBy(events).includes("Brief"))

  senderOf(model.requests.at(-1)).child.kill("SIGKILL")
  const [stopped] = await Promise.all([run(client.stop({ conversation: "c" })), addRunner()])
  expect([stopped, (await ended).failure._tag]).toEqual([true, "TurnStopped"])
  expect((await texts()).filter((text) => text === "Be brief.")).toHaveLength(1)
})

it("a tool's result that comes while PostgreSQL is down is stored once it is back, and a resume waits for that too", async () => {
  const { owner, model, ended, events, texts, inTool, toolRuns, run, client } = await begin([held, "Done."], 3600)
  await inTool()
  await postgres.stop()
  const resuming = run(Effect.flip(client.resume({ conversation: "other", decisions: [] })))
  owner.child.send("release")
  await until(() => owner.log.includes("will be saved once it does"))
  await postgres.start()
  expect((await resuming).reason).toBe("not-pending")
  await ended
  expect(await texts()).toEqual(["Work.", "", "done", "Done."])
  expect([shownBy(events), toolRuns().length]).toEqual([["", "Done.", ""], 1])
  expect(toolResultsIn(model.requests.at(-1))).toEqual(["done"])
})

it("a turn that is stopped after its runner has lost the locks' connection stays stopped", async () => {
  const { ended, events, model, query, run, client } = await begin([{ text: "Half", ending: "hang" }, "Again."], 3600)
  await until(() => shownBy(events).includes("Half"))
  await query(
    "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = current_database() AND query LIKE '%cluster_locks%' AND pid <> pg_backend_pid()",
  )
  expect(await run(client.stop({ conversation: "c" }))).toBe(true)
  expect([(await ended).failure._tag, model.requests.length]).toEqual(["TurnStopped", 1])
})

it("a long reply in any script comes whole, and a prompt may have 20 MB of images", async () => {
  const text = "é漢😀".repeat(100_000)
  const { ended, events, model, run, client } = await begin([text, "Seen."], 15)
  await ended
  expect(shownBy(events)[0] === text).toBe(true)

  const images = [png(1, 15e6)]
  expect((await run(client.attempt({ conversation: "album", prompt: "Look.", images }))).text).toBe("Seen.")
  const { entries } = await run(client.history({ conversation: "album" }))
  expect([entries[0].row.images[0].data === images[0].data, model.requests.length]).toEqual([true, 2])
})
