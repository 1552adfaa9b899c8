// Every way into a turn, against every rule of a turn and option of a tool. A rule's outcome is the same in each way.
import { expect } from "@effect/vitest"
import * as Effect from "effect/Effect"
import { describe } from "vitest"
import { history } from "../../src/index.ts"
import { onBoth } from "../support/both.js"
import { settle } from "../support/core.js"
import { hugePng, png } from "../support/images.js"
import { call } from "../support/script.js"
import { takeWay, ways } from "../support/ways.js"

const done = '"done"'
const work = call("work", { sum: 1 })
const giving = (output) => ({ run: () => Effect.succeed(output) })
const withHooks = (hooksConfig, more) => ({ hooksConfig, ...more })
const masking = ({ toolResult }) => ({ modifiedResult: { ...toolResult, textResultForLlm: "****" } })
const onWork = (hook) => (input) => (input.toolName === "work" ? hook(input) : undefined)
const before = (says) => withHooks({ onPreToolUse: onWork(() => says) })

/** The model is sent this, and the transcript has the same. */
const told = (...results) => ({ sent: results, stored: results })
const finished = { text: done, error: undefined, billed: 3, paid: 3, ran: [{ sum: 1 }] }

const inFlight = () => {
  let running = 0
  const run = () => Effect.suspend(() => (running++, Effect.map(settle, () => ({ text: `${running--} at once` }))))
  return { run }
}

const rules = {
  "a reply is the result, and every call is paid for": {
    script: [done],
    ofModelCall: true,
    expected: { text: done, billed: 2, paid: 2 },
  },
  "a failed model call is typed, and has the cost so far": {
    script: [{ error: { status: 400 } }],
    ofModelCall: true,
    expected: { error: { _tag: "ModelCallFailed", reason: "rejected" }, billed: 1, paid: 1 },
  },
  "a tool runs once": { expected: { ...finished, ...told("4111"), events: ["ToolStarted", "ToolFinished"] } },
  "a failure after a tool is not safe to replay": {
    script: [work, { error: { status: 400 } }],
    expected: { error: { reason: "rejected", replaySafe: false }, paid: 2, ...told("4111") },
  },
  maxSteps: {
    script: [work],
    options: { maxSteps: 3 },
    expected: {
      error: { limit: "maxSteps", used: 3, replaySafe: false },
      billed: 3,
      paid: 3,
      stored: ["4111", "4111"],
    },
  },
  maxCreditsPerTurn: {
    script: [work],
    options: { maxCreditsPerTurn: 2.5 },
    expected: { error: { limit: "maxCreditsPerTurn", used: 3 }, billed: 3, paid: 3, stored: ["4111", "4111"] },
  },
  "onPreToolUse denies": {
    options: before({ permissionDecision: "deny", permissionDecisionReason: "No." }),
    expected: { ...finished, ran: [], ...told("Denied by preToolUse hook: No.") },
  },
  "onPreToolUse asks, and the policy rejects": {
    options: before({ permissionDecision: "ask" }),
    expected: { ...finished, ran: [], ...told(expect.stringMatching(/^Denied by user.*does not allow/)) },
  },
  "onPreToolUse asks, and the policy approves": {
    options: { ...before({ permissionDecision: "ask" }), permissionPolicy: () => ({ kind: "approve-once" }) },
    expected: { ...finished, ...told("4111") },
  },
  "onPreToolUse changes the arguments, and adds context": {
    options: before({ modifiedArgs: { sum: 2 }, additionalContext: "MIND" }),
    expected: { ...finished, ran: [{ sum: 2 }], ...told(expect.stringMatching(/^4111[^]*MIND$/)) },
  },
  "onPostToolUse masks": {
    options: withHooks({ onPostToolUse: onWork(masking) }),
    expected: { ...finished, ...told("****") },
  },
  "onPostToolUse masks the result that ends the turn": {
    work: giving({ text: "4111", endsTurn: true }),
    options: withHooks({ onPostToolUse: onWork(masking) }),
    expected: { error: undefined, billed: 2, paid: 2, stored: ["****"] },
  },
  "onPostToolUseFailure adds to a crash": {
    work: { run: () => Effect.die("4111") },
    options: withHooks({ onPostToolUseFailure: () => ({ additionalContext: "MIND" }) }),
    expected: { ...finished, ...told(expect.stringMatching(/^The tool failed because of an internal error[^]*MIND$/)) },
  },
  "hooks whose answers are loosely typed": {
    options: withHooks({
      onPreToolUse: onWork(() => ({ modifiedArgs: '{"sum":2}' })),
      onPostToolUse: () => ({ modifiedResult: {} }),
    }),
    expected: { ...finished, ran: [{ sum: 2 }], ...told("4111") },
  },
  "a hook that throws says nothing": {
    options: withHooks({ onPreToolUse: () => Promise.reject(new Error("bug")) }),
    expected: { ...finished, ...told("4111") },
  },
  sequential: {
    script: [{ toolCalls: [...work.toolCalls, ...work.toolCalls] }, done],
    work: { ...inFlight(), sequential: true },
    expected: told("1 at once", "1 at once"),
  },
  "needsApproval, with a check that fails": {
    work: { needsApproval: true, check: () => "Bad sum." },
    expected: { ...finished, ran: [], ...told("Bad sum.") },
  },
  progress: {
    work: { run: (_, progress) => Effect.sync(() => (progress("half"), { text: "4111" })) },
    expected: { ...finished, events: ["ToolStarted", "ToolProgressed", "ToolFinished"] },
  },
  "images and details": {
    work: giving({ text: "4111", images: [png(), hugePng()], details: { id: 7 } }),
    expected: { ...finished, sent: [expect.stringContaining("too large")], imagesSent: 1, details: [{ id: 7 }] },
  },
  "details that no store could write": {
    work: giving({ text: "4111", details: { cents: 1n } }),
    expected: { ...finished, ...told("4111"), details: [expect.stringContaining("no JSON")] },
  },
  "a result past the size limit": {
    work: giving({ text: "word ".repeat(2 ** 20) }),
    expected: { ...finished, ...told(expect.stringMatching(/^The tool ran, but its result has 5 MiB/)) },
  },
}

const isOfWork = ({ role, name }) => role === "tool" && name === "work"

onBoth((test) =>
  describe.each(Object.entries(ways))("by %s", (_, way) => {
    for (const [name, { ofModelCall, expected, ...rule }] of Object.entries(rules)) {
      if (way.runsNoTool && !ofModelCall) continue
      test(name, [], function* ({ model, last }) {
        const { outcome, events, ...seen } = yield* takeWay(way, model, { script: [work, done], ...rule })
        const { entries } = yield* history({ conversation: "c" })
        // A caller who keeps the history has the rows from the events, if the turn has failed.
        const rows =
          entries.length > 0
            ? entries.map(({ row }) => row)
            : (outcome.rows ?? events.flatMap(({ result }) => result ?? []))
        expect({
          ...seen,
          text: outcome.text,
          error: outcome._tag && outcome._tag !== "AnswerInvalid" ? outcome : undefined,
          sent: last().messages.flatMap(({ role, text }) => (role === "tool" && text !== "lead ran" ? text : [])),
          imagesSent: last().messages.reduce((sum, { images }) => sum + images, 0),
          stored: rows.filter(isOfWork).map(({ text }) => text),
          details: rows.filter(isOfWork).map(({ details }) => details),
          events: events.flatMap(({ _tag, call: started, result }) =>
            (started ?? result)?.name === "work" ? _tag : [],
          ),
        }).toMatchObject(expected)
      })
    }
  }),
)
