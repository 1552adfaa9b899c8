// What the model is told.
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect } from "vitest"
import { everythingIn } from "../../support/script.js"

const marksIn = (text, marks) => marks.filter((mark) => text.includes(mark))
const files = ["AGENTS-MARK", "SOUL-MARK", "USER-MARK", "MEMORY-MARK"]

export const told = [
  {
    name: "Workspace files, skills, reply rules and the date",
    run: async ({ lab, model }) => {
      await (await lab.chat({ model })).send("hello")
      const sent = everythingIn(lab.last())
      return {
        marks: marksIn(sent, [...files, "SKILL-MARK", "MEDIA:", "reply_to_current"]).length,
        date: sent.includes(new Date().getFullYear()),
      }
    },
    expected: { marks: 7, date: true },
  },
  {
    name: "The tools on offer, and the list of those behind tool search",
    run: async ({ lab, model }) => {
      await (await lab.chat({ model })).send("hello")
      return {
        tools: lab.last().tools.toSorted(),
        listed: lab.last().system.match(/^- (lab_\w+|sessions_\w+|memory_\w+|web_\w+|message)(?= \()/gm),
      }
    },
    includes: { tools: expect.arrayContaining(["exec", "tool_call"]), listed: expect.arrayContaining(["- lab_echo"]) },
  },
  {
    name: "Guidance for only the tools that can be called",
    run: async ({ lab, model }) => {
      const mentions = async (prompt) => {
        await (await lab.chat({ model })).send(prompt)
        return lab.last().system.includes("sessions_spawn")
      }
      return [await mentions("hello"), await mentions("[only read]")]
    },
    expected: [true, false],
  },
  {
    name: "The extra system prompt, and the rule for silence",
    run: async ({ lab, model }) => {
      const { key } = await lab.chat({ model })
      const { runId } = await lab.client.request("agent", {
        sessionKey: key,
        message: "hello",
        extraSystemPrompt: "EXTRA-MARK",
        idempotencyKey: key,
      })
      await lab.client.request("agent.wait", { runId })
      return marksIn(lab.last().system, ["EXTRA-MARK", "NO_REPLY"])
    },
    expected: ["EXTRA-MARK", "NO_REPLY"],
  },
  {
    name: "Sender and channel context",
    run: async ({ lab, model }) => {
      await (await lab.room({ model, group: true })).say("hello", { sender: "guest", mentioned: false })
      return marksIn(everythingIn(lab.last()), ["Name of guest", "The lab's group", "MEMORY-MARK"])
    },
    expected: ["Name of guest", "The lab's group"],
  },
  {
    name: "A byte-identical prefix from turn to turn",
    run: async ({ lab, model }) => {
      const chat = await lab.chat({ model })
      for (const word of ["one", "two", "three"]) await chat.send(word)
      const [before, after] = lab.model.requests
        .slice(-2)
        .map(({ body }) => [body.tools, ...body.messages.slice(0, 3)].map((part) => JSON.stringify(part)))
      return before.map((part, at) => part === after[at])
    },
    expected: [true, true, true, true],
  },
  {
    name: "An edited AGENTS.md, on the next turn",
    run: async ({ lab, model, side }) => {
      const chat = await lab.chat({ model })
      await chat.send("one")
      writeFileSync(join(lab.openclaw.workspace, "AGENTS.md"), `AGENTS-MARK: edited for ${side}.`)
      await chat.send("two")
      return lab.model.requests.map(({ system }) => system.includes(`edited for ${side}`))
    },
    expected: [false, true],
  },
  {
    name: "`/think`, on a model that reasons and on one that does not",
    run: async ({ lab, side }) => {
      const effortAfter = async (id, level) => {
        const chat = await lab.chat({ model: `${side}-responses/${id}` })
        await chat.send(`/think ${level}`)
        await chat.send("hello")
        return lab.last().body.reasoning?.effort ?? "none"
      }
      return [await effortAfter("thinker", "high"), await effortAfter("thinker", "low"), await effortAfter("m", "high")]
    },
    expected: ["high", "low", "none"],
  },
  {
    name: "A model's `params`, on each wire",
    run: async ({ lab, side }) => {
      const facts = {}
      for (const shape of ["completions", "responses", "anthropic"]) {
        await (await lab.chat({ model: `${side}-${shape}/tuned` })).send("hello")
        const usual =
          /^(model|messages|input|instructions|system|tools|tool_choice|stream|store|prompt_cache_key|metadata)/
        facts[shape] = Object.fromEntries(Object.entries(lab.last().body).filter(([name]) => !usual.test(name)))
      }
      return facts
    },
    expected: {
      completions: {
        temperature: 0.3,
        top_p: 0.8,
        max_completion_tokens: 777,
        frequency_penalty: 0.1,
        presence_penalty: 0.2,
        seed: 8,
        stop: ["END"],
        parallel_tool_calls: false,
        response_format: { type: "json_schema", json_schema: { name: "n", schema: { type: "object" } } },
        chat_template_kwargs: { enable_thinking: false },
        top_k: 20,
      },
      responses: {
        temperature: 0.3,
        top_p: 0.8,
        max_output_tokens: 777,
        parallel_tool_calls: false,
        text: { format: { type: "json_schema", name: "n", schema: { type: "object" } } },
      },
      anthropic: { temperature: 0.3, max_tokens: 777, stop_sequences: ["END"] },
    },
  },
]
