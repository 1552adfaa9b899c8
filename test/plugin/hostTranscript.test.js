// Reading OpenClaw's own transcript store.
import * as Effect from "effect/Effect"
import { appendSessionTranscriptMessagesByIdentity } from "openclaw/plugin-sdk/session-transcript-runtime"
import { expect, it } from "vitest"
import { captureHost } from "../../src/openclaw/host/Host.ts"
import { hostTranscript, readMessages, targetOf } from "../../src/openclaw/transcript/transcript.ts"
import { on, paramsOf } from "./calls.js"

it("the messages that a turn has read serve its rebuild, unless one has been added since", async () => {
  const target = targetOf(await paramsOf(on("m")))
  const add = (content) =>
    appendSessionTranscriptMessagesByIdentity({ ...target, messages: [{ message: { role: "user", content } }] })
  const { cursor } = await Effect.runPromise(hostTranscript(target, captureHost()).read())
  await add("The prompt.")
  const earlier = (await readMessages(target)).with(0, { id: "first", message: { role: "user", content: "Kept." } })
  const transcript = hostTranscript(target, captureHost(), { earlier })
  const texts = async () => (await Effect.runPromise(transcript.read())).entries.map(({ row }) => row.text)

  await Effect.runPromise(transcript.since(undefined, cursor))
  expect(await texts()).toEqual(["Kept.", "Said by the assistant.", "The prompt."])
  await add("Meanwhile.")
  expect(await texts()).toEqual(["Said by the user.", "Said by the assistant.", "The prompt.", "Meanwhile."])
})
