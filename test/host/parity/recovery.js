// A job that has run a tool, and whose model then fails.
import { randomUUID } from "node:crypto"
import { expect } from "vitest"
import { conversationIn, hiddenCall, occurrences, toolResultsIn } from "../../support/script.js"

/** A model that calls its tool whenever it is prompted, as a job's would, and first fails as `failureFor` says. */
export const jobThatFails = async (lab, payload, failureFor) => {
  const task = `Do ${randomUUID()}.`
  let failures = 0
  const answeredBy = []
  lab.play((request) => {
    if (toolResultsIn(request).length === 0) return hiddenCall("lab_echo", { text: task.slice(3) })
    const failure = failureFor(request, failures)
    if (failure) failures++
    else answeredBy.push(request.model)
    return failure ?? "Done."
  })
  const { status, summary, sessionKey } = await lab.runJob({ payload: { message: task, fallbacks: [], ...payload } })
  const notes = await lab.notes(sessionKey)
  return {
    outcome: `${status}: ${summary}`,
    runs: notes.filter(({ kind }) => kind === "echo").length,
    timesAsked: occurrences(conversationIn(lab.last()), task),
    answeredBy,
  }
}

export const once = (failure) => (_request, failures) => (failures === 0 ? failure : undefined)

/** The first model keeps failing, and a fallback answers. */
export const always = (failure) => (request) => (request.model === "m" ? failure : undefined)

const limited = (retryAfterSeconds) => ({ error: { status: 429, retryAfterSeconds } })

/** Starts a run as a program would, with no chat of its own to stop, and returns once the host is waiting to try again. */
export const startAndReachWait = async ({ client }, sessionKey) => {
  const waiting = client.next(({ payload }) => payload?.stream === "run_status" && payload.data.phase === "retrying")
  const run = await client.request("agent", { sessionKey, message: "go", idempotencyKey: randomUUID() })
  await waiting
  return run
}

export const finished = (model) => ({ outcome: "ok: Done.", runs: 1, timesAsked: 1, answeredBy: [model] })

export const recovery = [
  {
    name: "A rate limit after a tool, with no fallback: the job waits, and runs no tool twice",
    run: async ({ lab, model }) => {
      const times = []
      const facts = await jobThatFails(lab, { model }, (...seen) => (times.push(Date.now()), once(limited(3))(...seen)))
      return { ...facts, waited: times.at(-1) - times[0] >= 3000 }
    },
    expected: { ...finished("m"), waited: true },
  },
  {
    name: "Another plugin's run on a new session is stored, and goes on after a rate limit",
    run: async ({ lab, side }) => {
      const sessionKey = `agent:main:${randomUUID()}`
      lab.play([hiddenCall("lab_echo", { text: "once" }), limited(3), "Done."])
      await lab.client.request("lab.run", { provider: `${side}-completions`, model: "m", prompt: "go", sessionKey })
      const rows = await lab.stored({ key: sessionKey })
      return rows.flatMap(({ role, stopReason }) => (role === "custom" || stopReason === "error" ? [] : role))
    },
    expected: ["user", "assistant", "toolResult", "assistant"],
  },
  {
    name: "`/stop` reaches a run that waits out a rate limit",
    run: async ({ lab, model }) => {
      const room = await lab.room({ model })
      lab.play([limited(600), "Too late."])
      const { runId } = await startAndReachWait(lab, room.key)
      await room.say("/stop")
      await lab.client.request("agent.wait", { runId, timeoutMs: 300_000 })
      return lab.model.requests.length
    },
    expected: 1,
  },
  {
    name: "A rate limit after a tool, with a fallback",
    run: ({ lab, model, side }) =>
      jobThatFails(lab, { model, fallbacks: [`${side}-responses/other`] }, once(limited(20))),
    expected: finished("m"),
    limit: { ours: finished("other"), why: "the fallback takes over at once, where the built-in runtime waits" },
  },
  {
    name: "A reply that stays unfinished at the output limit is shown as such",
    run: async ({ lab, model }) => {
      const room = await lab.room({ model })
      lab.play([
        { text: "Half", ending: "length" },
        { text: [], ending: "length" },
      ])
      await room.say("hello")
      return room.texts("final")
    },
    expected: ["Half", expect.stringContaining("Reply truncated")],
  },
]
