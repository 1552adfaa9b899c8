// What the model is sent after something has come between two turns.
import { randomUUID } from "node:crypto"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { png } from "../../support/images.js"
import { call, conversationIn, prose, sharedPrefix } from "../../support/script.js"
import { until } from "../../support/system.js"

const stop = async (lab, chat) => {
  lab.play([{ text: "Half", ending: "hang" }])
  const turn = chat.start("Keep going.")
  await until(() => turn.frames().some(({ payload }) => payload.stream === "assistant"))
  chat.start("/stop")
  await turn.done
}

/** A chat in which the model has read five files of `words` each. */
const afterReading = async (lab, model, words) => {
  const chat = await lab.chat({ model })
  const paths = Array.from({ length: 5 }, (_, file) => {
    const lines = Array.from({ length: words / 100 }, (__, line) => prose(100, file + line))
    const path = `${randomUUID()}.txt`
    writeFileSync(join(lab.openclaw.workspace, path), `FILE-${file}\n${lines.join("\n")}`)
    return path
  })
  lab.play([{ toolCalls: paths.flatMap((path) => call("read", { path }).toolCalls) }, "Read."])
  await chat.send("FIRST-INSTRUCTION: answer briefly. THE-TASK: read five files.")
  return chat
}

const marks = ["FIRST-INSTRUCTION", "THE-TASK", "FILE-0", "FILE-1", "FILE-2", "FILE-3", "FILE-4"]

const keptSince = async (lab, chat, before) => {
  lab.play(["ok"])
  await chat.send("And now?")
  return {
    lost: marks.filter((mark) => !conversationIn(lab.last()).includes(mark)),
    cacheable: sharedPrefix(before, lab.last()) >= 0.98,
  }
}

const allKept = { lost: [], cacheable: true }

export const continuity = [
  {
    name: "`/stop` at 86k of 128k tokens keeps the chat, and 98% of the request's prefix",
    run: async ({ lab, side }) => {
      const chat = await afterReading(lab, `${side}-completions/medium`, 4000)
      lab.play(["Noted."])
      await chat.send(prose(58_000))
      await stop(lab, chat)
      return keptSince(lab, chat, lab.last())
    },
    expected: allKept,
  },
  {
    name: "An HTTP 400 keeps 98% of the prefix",
    run: async ({ lab, model }) => {
      const chat = await afterReading(lab, model, 4000)
      lab.play([{ error: { status: 400 } }])
      await chat.send("This fails.")
      return keptSince(lab, chat, lab.last())
    },
    expected: allKept,
  },
  {
    name: "A switch to another model and back keeps 98% of the prefix",
    run: async ({ lab, model, side }) => {
      const chat = await afterReading(lab, model, 4000)
      const before = lab.last()
      await chat.use(`${side}-anthropic/other`)
      await chat.send("Over here.")
      await chat.use(model)
      return keptSince(lab, chat, before)
    },
    expected: allKept,
  },
  {
    name: "A screenshot is still seen after `/stop`, `/model`, a fork and a rewind",
    run: async ({ lab, model, side }) => {
      const seenIn = async (chat) => {
        lab.play(["ok"])
        await chat.send("What is on it?")
        return lab.last().messages.reduce((sum, { images }) => sum + images, 0)
      }
      const chat = await lab.chat({ model })
      const { mimeType, data: content } = png(7)
      await chat.send("Look.", { attachments: [{ type: "image", mimeType, fileName: "screen.png", content }] })
      await stop(lab, chat)
      const stopped = await seenIn(chat)
      await chat.send(`/model ${side}-anthropic/other`)
      const switched = await seenIn(chat)

      const entryId = (await chat.messages()).filter(({ role }) => role === "user")[1]["__openclaw"].id
      const { sessionKey } = await lab.client.whenIdle("sessions.fork", { sessionKey: chat.key, entryId })
      const forked = await seenIn(await lab.chat({ key: sessionKey, model }))
      await lab.client.whenIdle("sessions.rewind", { sessionKey: chat.key, entryId })
      return { stopped, switched, forked, rewound: await seenIn(chat) }
    },
    expected: { stopped: 1, switched: 1, forked: 1, rewound: 1 },
  },
]
