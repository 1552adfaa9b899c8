import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { call, conversationIn, hiddenCall, toolResultsIn } from "../../support/script.js"
import { until } from "../../support/system.js"
import { png } from "../lab-plugin/tools.js"

const imagesIn = (request) => request.messages.reduce((sum, { images }) => sum + images, 0)
const delivered = (room) => room.texts("sent", "block", "final")

export const tools = [
  {
    name: "Transcript rows of a tool turn, after tool-result middleware",
    run: async ({ lab, model }) => {
      lab.play([{ text: "Looking.", ...call("read", { path: "note.txt" }) }, "Done."])
      const chat = await lab.chat({ model })
      await chat.send("read it")
      return { rows: await chat.rows(), results: toolResultsIn(lab.last()) }
    },
    includes: { results: ["The note says COOKED-RESULT."] },
  },
  {
    name: "`tool_result_persist` changes what is stored",
    run: async ({ lab, model }) => {
      lab.play([call("exec", { command: "echo PRIVATE-$(echo RESULT)" }), "Done."])
      const chat = await lab.chat({ model })
      await chat.send("run it")
      return (await chat.rows()).filter((row) => row.startsWith("toolResult"))
    },
    expected: ["toolResult: withheld"],
  },
  {
    name: "A skill's variables from `skills.entries`",
    run: async ({ lab, model }) => {
      lab.play([call("exec", { command: "echo style=$HAIKU_STYLE" }), "Done."])
      await (await lab.chat({ model })).send("run it")
      return toolResultsIn(lab.last())
    },
    expected: ["style=classic"],
    limit: { ours: ["style="], why: "they are not set, so put them in the gateway's environment" },
  },
  {
    name: "Images in a prompt and in a tool result",
    run: async ({ lab, model }) => {
      writeFileSync(join(lab.openclaw.workspace, "dot.png"), Buffer.from(png, "base64"))
      lab.play((request) =>
        conversationIn(request).includes("read it") && toolResultsIn(request).length === 0
          ? call("read", { path: "dot.png" })
          : "A dot.",
      )
      await (
        await lab.chat({ model })
      ).send("look", { attachments: [{ type: "image", mimeType: "image/png", fileName: "a.png", content: png }] })
      await (await lab.chat({ model })).send("read it")
      return lab.model.requests.filter((request) => request.tools.length > 0).map(imagesIn)
    },
    expected: [1, 0, 1],
  },
  {
    name: "Media from a tool, and from a reply, in the chat",
    run: async ({ lab, model }) => {
      writeFileSync(join(lab.openclaw.workspace, "dot.png"), Buffer.from(png, "base64"))
      const room = await lab.room({ model })
      lab.play([hiddenCall("lab_picture"), "Here.", "And this.\nMEDIA:./dot.png"])
      await room.say("draw")
      await room.say("more")
      const seen = await room.seen("tool", "block", "final")
      return { texts: seen.flatMap(({ text }) => text || []), files: seen.flatMap(({ media }) => media).length }
    },
    expected: { texts: ["Here.", "And this."], files: 2 },
  },
  {
    name: "A reply sent with the message tool is not sent twice",
    run: async ({ lab, model }) => {
      const room = await lab.room({ model })
      const text = "This went out through the tool."
      lab.play([hiddenCall("message", { action: "send", message: text }), text])
      await room.say("tell me")
      return delivered(room)
    },
    expected: ["This went out through the tool."],
  },
  {
    name: "`NO_REPLY` in a group",
    run: async ({ lab, model }) => {
      const room = await lab.room({ model, group: true })
      lab.play([{ text: ["NO", "_REPLY"] }])
      await room.say("chatter", { mentioned: false })
      return { shown: await room.texts("preview", "sent", "block", "final"), requests: lab.model.requests.length }
    },
    expected: { shown: [], requests: 1 },
  },
  {
    name: "A failed tool with no reply after it (`observeToolTerminal`)",
    run: async ({ lab, model }) => {
      const room = await lab.room({ model })
      lab.play([call("edit", { path: "absent.txt", edits: [{ oldText: "a", newText: "b" }] }), ""])
      await room.say("edit it")
      return (await delivered(room)).map((text) => /edit.*failed/i.test(text))
    },
    expected: [true],
  },
  {
    name: "A heartbeat, in one user-initiated request",
    run: async ({ lab, model, side }) => {
      const [task, alert] = [`Check the ${side} fridge.`, `Buy ${side} milk.`]
      const isBeat = (request) => conversationIn(request).includes(task)
      const { key } = await lab.chat({ model, key: "agent:second:main" })
      lab.play((request) => (isBeat(request) ? alert : "NO_REPLY"))
      await lab.client.request("wake", { mode: "now", text: task, agentId: "second", sessionKey: key })
      await until(async () => (await lab.notes("pulse")).some((note) => note.text.includes(alert)))
      // Both sides are one agent, so this shows that the side's own runtime ran it: only Copilot's adds the time.
      return lab.model.requests
        .filter(isBeat)
        .map(({ last }) => last.includes("<current_datetime>") === (side === "ours"))
    },
    expected: [true],
  },
  {
    name: "A cron job, in one user-initiated request",
    run: async ({ lab, model, side }) => {
      lab.play(["The daily report."])
      await lab.runJob({
        name: `report-${side}`,
        payload: { message: "Report.", model },
        delivery: { mode: "announce", channel: "lab", to: `cron-${side}` },
      })
      const { text } = await until(async () => (await lab.notes(`cron-${side}`))[0])
      return { text, requests: lab.userRequests() }
    },
    expected: { text: "The daily report.", requests: 1 },
  },
  {
    name: "A sub-agent gets no tool that its parent's run is denied",
    run: async ({ lab, model, side }) => {
      const steps = [hiddenCall("sessions_spawn", { task: "NARROW-CHILD", model }), "NO_REPLY"]
      const isParent = (request) => conversationIn(request).includes("Delegate narrowly.")
      const isChild = (request) => !isParent(request) && conversationIn(request).includes("NARROW-CHILD")
      lab.play((request) => (isParent(request) && steps.shift()) || "NO_REPLY")
      await lab.runJob({
        name: `narrow-${side}`,
        payload: { message: "Delegate narrowly.", model, toolsAllow: ["read", "sessions_spawn"] },
        delivery: { mode: "none" },
      })
      const child = await until(() => lab.model.requests.find(isChild))
      return ["read", "exec"].filter((name) => child.tools.includes(name))
    },
    expected: ["read"],
  },
  {
    name: "A sub-agent: spawn, yield and its result",
    run: async ({ lab, model }) => {
      const room = await lab.room({ model })
      const steps = [
        hiddenCall("sessions_spawn", { task: "CHILD-TASK", model }),
        call("sessions_yield", { message: "Waiting." }),
      ]
      const yielded = Promise.withResolvers()
      lab.play((request) => {
        if (!conversationIn(request).includes("delegate it")) return yielded.promise.then(() => "CHILD-RESULT")
        return steps.shift() ?? (conversationIn(request).includes("CHILD-RESULT") ? "The child is done." : "Too early.")
      })
      await room.say("delegate it")
      yielded.resolve()
      await until(async () => (await delivered(room)).includes("The child is done."))
      return { delivered: await delivered(room), requests: lab.userRequests() }
    },
    includes: { requests: 3 },
  },
]
