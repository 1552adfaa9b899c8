import * as Exit from "effect/Exit"
import { describe, expect, it } from "vitest"
import { ModelCallFailed, RuntimeLost } from "../../src/index.ts"
import { factOfStart, factsOfEnd } from "../../src/openclaw/tools/facts.ts"
import { Blocked } from "../../src/openclaw/turn/gate.ts"
import { resultOf } from "../../src/openclaw/turn/result.ts"

const finished = Exit.succeed({})
const interrupted = Exit.interrupt()
const resultFrom = (facts, exit = finished, more = {}) =>
  resultOf({ sessionId: "session", ...more }, Object.freeze(facts.flat()), exit)

const timedOut = { _tag: "TimedOut" }
const steered = { _tag: "Steered" }
const replied = (text, more) => ({ _tag: "Replied", reply: { text, toolCalls: [], ...more }, message: { text } })
const commentary = (text) => replied(text, { toolCalls: [{ id: "1", name: "read" }] })

const callOf = (name, args = {}) => ({ id: "1", name, args })
const ended = (call, { details = {}, isError = false, terminal } = {}) => {
  const result = { content: [], details }
  return factsOfEnd({}, call, { args: call.args, raw: result, result, isError, terminal })
}
const ran = (name, args, outcome) => {
  const call = callOf(name, args)
  return [factOfStart(call), ...ended(call, outcome)]
}

describe("how a turn ended", () => {
  const limited = new ModelCallFailed({ reason: "rate-limit", detail: "Slow down.", replaySafe: true })

  it.each([
    ["a success", [], finished, { kind: "ok" }],
    ["a success as the time ran out", [timedOut], finished, { kind: "ok" }],
    ["an abort", [], interrupted, { kind: "aborted", source: "external" }],
    ["a timeout", [timedOut], interrupted, { kind: "timeout", source: "run_budget", aborted: true }],
    ["a failed call", [], Exit.fail(limited), { kind: "failed", source: "prompt", error: { status: 429 } }],
    ["a defect", [], Exit.die(new Error("Oops.")), { kind: "failed", error: { message: "Oops." } }],
    ["a hook's veto", [], Exit.fail(new Blocked({ message: "No." })), { source: "hook:before_agent_run" }],
  ])("is told for %s", (_, facts, exit, terminal) => expect(resultFrom(facts, exit).terminal).toMatchObject(terminal))
})

describe("a replay", () => {
  const running = (name, args) => factOfStart(callOf(name, args))
  const safety = (replaySafe) => ({ replaySafe, hadPotentialSideEffects: !replaySafe })

  it.each([
    ["no tool", true, []],
    ["a read that has ended", true, ran("read")],
    ["a read that is running", true, [running("read")]],
    ["a write that has ended", false, ran("write")],
    ["a write that has failed", false, ran("write", {}, { isError: true })],
    ["a write that is running", false, [running("write")]],
    ["a write that the host never started", true, ran("write", {}, { terminal: { sideEffectEvidence: false } })],
    ["a running write, and a read with its id that has ended", false, [running("write"), ran("read")]],
    ["another plugin's tool that is running", false, [running("pay_invoice")]],
    ["a harmless action that has ended", true, ran("process", { action: "list" })],
    ["a harmless action that a hook may yet rewrite", false, [running("process", { action: "list" })]],
  ])("after %s is safe: %s", (_, safe, facts) => {
    const lost = Exit.fail(new RuntimeLost({ replaySafe: true }))
    const results = [
      resultFrom([...facts, timedOut], interrupted),
      resultFrom(facts, interrupted),
      resultFrom(facts, lost),
    ]
    expect(results.map(({ replayMetadata }) => replayMetadata)).toEqual([safety(safe), safety(safe), safety(safe)])
  })

  it("is not safe after a failure that says so", () =>
    expect(resultFrom([], Exit.fail(new RuntimeLost({ replaySafe: false }))).replayMetadata).toEqual(safety(false)))
})

describe("after a failed model call", () => {
  const failure = (reason, more) => new ModelCallFailed({ reason, detail: "No.", replaySafe: false, ...more })
  const stored = [ran("write"), { _tag: "Stored", message: { role: "toolResult" } }].flat()
  const withFallback = { isFinalFallbackAttempt: false }

  it.each([
    ["the fallback goes on from a stored call", failure("rate-limit"), stored, withFallback, true, 0],
    ["with no fallback, the host waits", failure("rate-limit"), stored, {}, true, undefined],
    ["it does not wait for an hour", failure("rate-limit", { retryAfterSeconds: 3600 }), stored, {}, true, 0],
    ["a call that is not stored ends the run", failure("transient"), ran("write"), {}, undefined, 0],
    [
      "a block that was sent rules the fallback out",
      failure("transient"),
      [{ _tag: "BlockSent" }],
      withFallback,
      true,
      undefined,
    ],
    ["a turn that keeps losing runtimes gets no more", new RuntimeLost({ replaySafe: false }), stored, {}, true, 0],
    ["a silent model is not tried again", failure("stalled", { replaySafe: true }), [], {}, true, 0],
  ])("%s", (_, error, facts, params, mayMoveOn, retries) => {
    const result = resultFrom(facts, Exit.fail(error), params)
    expect([result.currentAttemptReplayMetadata?.replaySafe, result.providerRetryMaxRetries]).toEqual([
      mayMoveOn,
      retries,
    ])
  })
})

describe("replies", () => {
  it("leave out commentary and blanks, and their usage is summed", () => {
    const called = (input) => ({ _tag: "ModelCalled", usage: { input, output: 2, cacheRead: 3, cacheWrite: 0 } })
    expect(resultFrom([called(10), commentary("Looking."), replied(" "), called(20), replied("Done.")])).toMatchObject({
      assistantTexts: ["Done."],
      assistantTurns: 3,
      lastAssistant: { text: "Done." },
      attemptUsage: { input: 30, output: 4, cacheRead: 6, total: 40 },
    })
  })

  it("are cut into segments where a message steered the turn after an answer", () => {
    const facts = [steered, commentary("Hm."), steered, replied("One."), steered, steered, replied("Two.")]
    expect(resultFrom(facts).answerSegments).toEqual([
      { textEnd: 1, messageEnd: 1, finalMessageStart: 1, lastAssistant: { text: "One." } },
    ])
  })

  it.each([
    ["empty", [replied("")]],
    ["reasoning-only", [replied("", { reasoning: "Hm." })]],
    [undefined, [ran("read"), replied("")]],
    [undefined, [replied("Yes.")]],
  ])("are classified as %s", (kind, facts) => expect(resultFrom(facts).agentHarnessResultClassification).toBe(kind))
})

describe("the transcript", () => {
  it("is the history and then what the turn stored, up to the last anchor", () => {
    const stored = (message, anchor) => ({ _tag: "Stored", message, anchor })
    const facts = [
      { _tag: "HistoryRead", messages: ["a"] },
      stored("b", { at: 1 }),
      stored("c", { at: 2 }),
      stored("d"),
    ]
    expect(resultFrom([...facts, { _tag: "Compacted" }, { _tag: "Compacted" }])).toMatchObject({
      messagesSnapshot: ["a", "b", "c", "d"],
      contextEngineTerminalAnchor: { at: 2 },
      compactionCount: 2,
    })
  })

  it("is claimed only after a confirmed write", () => {
    expect(resultFrom([replied("Yes.")])).not.toHaveProperty("assistantTranscriptOwned")
    expect(resultFrom([replied("Yes.")], Exit.succeed({ replyKey: "key" }))).toMatchObject({
      assistantTranscriptOwned: true,
      assistantTranscriptIdempotencyKey: "key",
    })
  })
})

describe("tool calls", () => {
  it("are all listed and counted, also one that is still running", () =>
    expect(resultFrom([factOfStart(callOf("write")), ran("read")], interrupted)).toMatchObject({
      toolMetas: [
        { toolName: "read", replaySafe: true, isError: false },
        { toolName: "write", replaySafe: false },
      ],
      itemLifecycle: { startedCount: 2, completedCount: 1, activeCount: 1 },
    }))

  it("report a failure until a later call has made it good", () => {
    const failed = ran("edit", {}, { isError: true, terminal: { lastToolError: { toolName: "edit" } } })
    expect(resultFrom([failed]).lastToolError).toEqual({ toolName: "edit" })
    expect(resultFrom([failed, ran("edit", {}, { terminal: {} })])).not.toHaveProperty("lastToolError")
  })

  const send = { action: "send", channel: "lab", target: "room", message: "Hello.", media: "a.png" }
  const picture = { media: { mediaUrls: ["https://a.example/a.png"], audioAsVoice: true } }
  const spawn = { status: "accepted", runId: "run", childSessionKey: "child" }

  it.each([
    [
      "message",
      send,
      { ok: true, messageId: "1" },
      { messagingToolSentTexts: ["Hello."], messagingToolSentMediaUrls: ["a.png"], didSendViaMessagingTool: true },
    ],
    ["draw", {}, picture, { toolMediaUrls: ["https://a.example/a.png"], toolAudioAsVoice: true }],
    ["sessions_spawn", {}, spawn, { acceptedSessionSpawns: [{ runId: "run", childSessionKey: "child" }] }],
    ["automations", { action: "add" }, {}, { successfulCronAdds: 1 }],
  ])("report what %s did, unless it failed", (name, args, details, reported) => {
    expect(resultFrom([ran(name, args, { details })])).toMatchObject(reported)
    const failed = resultFrom([
      ran(name, args, { details: { ...details, ok: false, messageId: undefined }, isError: true }),
    ])
    for (const field of Object.keys(reported)) expect(failed[field]).toEqual(resultFrom([])[field])
  })

  it("report a yield, with its acknowledgment", () =>
    expect(resultFrom([{ _tag: "Yielded", message: "Waiting.", acknowledgment: "On it." }])).toMatchObject({
      yieldDetected: true,
      yieldAcknowledgment: "On it.",
    }))
})
