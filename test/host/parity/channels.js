import { expect } from "vitest"
import { call, everythingIn, hiddenCall, toolResultsIn } from "../../support/script.js"
import { until } from "../../support/system.js"
import { png } from "../lab-plugin/tools.js"

export const channels = [
  {
    name: "Previews, tool progress and the final reply",
    run: async ({ lab, model }) => {
      const room = await lab.room({ model })
      lab.play([
        call("read", { path: "note.txt" }),
        {
          text: ["[[reply_to_current]] One, ", "two, ", "three."],
          beforeDelta: (index) => until(async () => (await room.seen("preview")).length >= index),
        },
      ])
      await room.say("count")
      return (await room.seen("progress", "preview", "final")).map(({ kind, text }) => `${kind}: ${text.trim()}`)
    },
    expected: [
      "progress: read",
      "preview: One,",
      "preview: One, two,",
      "preview: One, two, three.",
      "final: One, two, three.",
    ],
  },
  {
    name: "A block reply is sent once, without commentary or tags",
    run: async ({ lab, model }) => {
      const room = await lab.room({ model })
      lab.play([
        { text: "Let me look.", ...call("read", { path: "note.txt" }) },
        "<think>Hm.</think>[[reply_to_current]] It is a note.",
      ])
      await room.say("look", { blocks: true })
      return (await room.seen("block", "final")).map(({ kind, text }) => `${kind}: ${text}`)
    },
    expected: ["block: It is a note."],
  },
  {
    name: "Reasoning with `/reasoning on`",
    run: async ({ lab, side }) => {
      const room = await lab.room({ model: `${side}-completions/thinker` })
      await room.say("/reasoning on")
      lab.play([{ reasoning: "Let me think.", text: "Done." }])
      await room.say("think")
      return (await room.texts("block", "final")).slice(1).map((text) => /Let me think|Done/.exec(text)?.[0])
    },
    expected: ["Let me think", "Done"],
  },
  {
    name: "Tool lines with `/verbose on`",
    run: async ({ lab, model }) => {
      const room = await lab.room({ model })
      await room.say("/verbose on")
      lab.play([call("read", { path: "note.txt" }), "done"])
      await room.say("look")
      return room.texts("tool")
    },
    includes: [expect.stringContaining("note.txt")],
  },
  {
    name: "A question, answered with a button",
    run: async ({ lab, model }) => {
      const room = await lab.room({ model })
      const questions = [
        { id: "colour", header: "Colour", question: "Which colour?", options: [{ label: "Red" }, { label: "Green" }] },
      ]
      lab.play([hiddenCall("ask_user", { questions }), "Green it is."])
      const turn = room.say("ask me")
      const { presentation } = await until(async () =>
        (await room.seen("tool", "block")).find((note) => note.presentation),
      )
      const buttons = presentation.blocks.flatMap((block) => block.buttons ?? [])
      const { questionId, optionValue } = buttons[1].action
      await lab.client.request("question.resolve", { id: questionId, answers: { answers: { colour: [optionValue] } } })
      await turn
      return {
        buttons: buttons.slice(0, 2).map(({ label }) => label),
        answered: toolResultsIn(lab.last())[0].includes("Green"),
        final: await room.texts("final"),
      }
    },
    expected: { buttons: ["Red", "Green"], answered: true, final: ["Green it is."] },
  },
  {
    name: "A sandboxed group: each sender's own tools, and no private memory",
    run: async ({ lab, model }) => {
      const room = await lab.room({ model, agent: "boxed", group: true })
      const factsFor = async (sender) => {
        lab.play([call("exec", { command: "echo sandboxed=$IN_LAB_SANDBOX" }), "done"])
        await room.say("hello", { sender })
        const { tools, system } = lab.last()
        const sent = everythingIn(lab.last())
        return {
          tools: tools.toSorted(),
          gateway: /^- gateway\b/m.test(system),
          memory: sent.includes("MEMORY-MARK"),
          ran: toolResultsIn(lab.last()).at(-1),
        }
      }
      return { owner: await factsFor("owner"), guest: await factsFor("guest") }
    },
    includes: {
      owner: { gateway: true, memory: false, ran: "sandboxed=yes" },
      guest: { gateway: false, memory: false },
    },
  },
]

export const duringATurn = [
  {
    name: "A message with an image steers the turn, and is stored",
    run: async ({ lab, model }) => {
      const chat = await lab.chat({ model })
      lab.play([call("exec", { command: "sleep 5" }), "Steered."])
      const run = chat.start("work")
      await until(() => run.frames().some(({ payload }) => payload.stream === "tool"))
      chat.start("also this", {
        queueMode: "steer",
        attachments: [{ type: "image", mimeType: "image/png", fileName: "a.png", content: png }],
      })
      await run.done
      const steer = lab.last().messages.find(({ text }) => text.includes("also this"))
      return {
        images: steer?.images,
        requests: lab.model.requests.length,
        rows: (await chat.rows()).filter((row) => /^(user|assistant): /.test(row)),
      }
    },
    expected: { images: 1, requests: 2, rows: ["user: work", "user: also this", "assistant: Steered."] },
  },
  {
    name: "A message that comes during the last reply gets an answer too",
    run: async ({ lab, model }) => {
      const room = await lab.room({ model })
      lab.play([{ text: ["First ", "answer."], pauseMillis: 2000 }, "Second answer."])
      const turn = room.say("one")
      await until(() => lab.last())
      await Promise.all([turn, room.say("two")])
      await until(async () => (await room.texts("sent", "final")).includes("Second answer."))
      return room.texts("sent", "final")
    },
    expected: ["First answer.", "Second answer."],
  },
  {
    name: "`/stop` ends the model request",
    run: async ({ lab, model }) => {
      const room = await lab.room({ model })
      lab.play([{ text: "Half", ending: "hang" }])
      const turn = room.say("go")
      await until(() => lab.last())
      await room.say("/stop")
      await turn
      return until(() => lab.last().signal.aborted)
    },
    expected: true,
  },
  {
    name: "A message straight after `/stop` is answered, whether a reply or a command was cut short",
    run: async ({ lab, model }) => {
      const answerAfter = async (cutShort, hasBegun) => {
        const room = await lab.room({ model })
        lab.play([cutShort, "Next answer."])
        const turn = room.say("go")
        await until(async () => (await room.seen(hasBegun)).length > 0)
        await room.say("/stop")
        await Promise.all([turn, room.say("after it")])
        await until(async () => (await room.texts("sent", "final")).includes("Next answer."), 60_000)
        const said = (await room.rows()).filter((row) => row.startsWith("user: "))
        return [said, lab.model.requests.length, (await room.rows()).at(-1)]
      }
      return [
        await answerAfter({ text: "Half", ending: "hang" }, "preview"),
        await answerAfter(call("exec", { command: "sleep 600", yieldMs: 600_000 }), "progress"),
      ]
    },
    expected: Array(2).fill([["user: go", "user: after it"], 2, "assistant: Next answer."]),
  },
  {
    name: "Output tokens live, and the context in use in `/status`",
    run: async ({ lab, model }) => {
      const chat = await lab.chat({ model })
      lab.play([
        { ...call("read", { path: "note.txt" }), usage: { input: 30_000, output: 7 } },
        { text: "done", usage: { input: 40_000, output: 5, cached: 10_000 } },
      ])
      const { frames } = await chat.send("go")
      const live = frames
        .filter(({ payload }) => payload.stream === "usage")
        .map(({ payload }) => payload.data.outputTokens)
      return { live, context: /Context: (\S+)/.exec((await chat.send("/status")).text)?.[1] }
    },
    expected: { live: [7, 12], context: "40k/200k" },
  },
]
