// What the host asks of a harness besides a plain turn.
import { randomUUID } from "node:crypto"
import { gatewayToken } from "../../support/openclaw.js"
import { call, conversationIn, everythingIn, hiddenCall, toolResultsIn } from "../../support/script.js"
import { until } from "../../support/system.js"
import { marksOf } from "./safeguards.js"

export const capabilities = [
  {
    name: "A reply is got when tools ran and none came (`finalizeSettledTurn`)",
    run: async ({ lab, model }) => {
      const chat = await lab.chat({ model })
      lab.play((request) => {
        if (request.tools.length === 0)
          return conversationIn(request).includes("echo: once") ? "It echoed." : "I know nothing."
        return conversationIn(request).includes("echo: once") ? "" : hiddenCall("lab_echo", { text: "once" })
      })
      const { text } = await chat.send("echo")
      return {
        text,
        runs: (await lab.notes(chat.key)).filter(({ kind }) => kind === "echo").length,
        last: (await chat.rows()).at(-1),
      }
    },
    expected: { text: "It echoed.", runs: 1, last: "assistant: It echoed." },
  },
  {
    name: "A chat's title, in one request with no tools (`runIsolatedCompletionV2`)",
    run: async ({ lab, model, side }) => {
      lab.play((request) => (request.tools.length === 0 ? `Title by ${side}` : "ok"))
      const key = `agent:main:dashboard:${randomUUID()}`
      await (await lab.chat({ model, key, labelled: false })).send("Plan my week")
      await until(async () =>
        JSON.stringify(await lab.client.request("sessions.list", { search: key })).includes(`Title by ${side}`),
      )
      return lab.model.requests.map(({ tools }) => tools.length > 0).toSorted()
    },
    expected: [false, true],
  },
  {
    name: "A caller of the HTTP API brings tools of its own, is handed their calls, and sends the results",
    run: async ({ lab, model, side }) => {
      const { key } = await lab.chat({ model })
      const tools = (name) => [{ type: "function", function: { name, parameters: { type: "object" } } }]
      const post = (name, ...messages) =>
        fetch(`http://127.0.0.1:${lab.port}/v1/chat/completions`, {
          method: "POST",
          headers: {
            authorization: `Bearer ${gatewayToken}`,
            "content-type": "application/json",
            "x-openclaw-session-key": key,
          },
          body: JSON.stringify({
            model: "openclaw/main",
            tools: tools(name),
            messages: [{ role: "user", content: "go" }, ...messages],
          }),
        })
      // The built-in runtime puts such a tool behind tool search.
      lab.play([(side === "ours" ? call : hiddenCall)("own_tool", { city: "Oslo" }), "It rains."])
      const [{ message, finish_reason }] = (await (await post("own_tool")).json()).choices
      const requests = lab.model.requests.length
      const result = { role: "tool", tool_call_id: message.tool_calls[0].id, content: "OWN-RESULT" }
      const { choices } = await (await post("own_tool", message, result)).json()
      return {
        handedBack: [finish_reason, message.tool_calls.map((each) => each.function), requests],
        answer: [choices[0].message.content, conversationIn(lab.last()).includes("OWN-RESULT")],
        withTakenName: (await post("read")).status,
      }
    },
    expected: {
      handedBack: ["tool_calls", [{ name: "own_tool", arguments: '{"city":"Oslo"}' }], 1],
      answer: ["It rains.", true],
      withTakenName: 400,
    },
  },
  {
    name: "An empty reply is tried again",
    run: async ({ lab, model }) => {
      lab.play(["", "Here it is."])
      return { text: (await (await lab.chat({ model })).send("hello")).text, requests: lab.model.requests.length }
    },
    expected: { text: "Here it is.", requests: 2 },
  },
]

export const extras = [
  {
    name: "An MCP server's tools, under the tool policy",
    run: async ({ lab, model }) => {
      lab.play([hiddenCall("loud__shout", { text: "hey" }), hiddenCall("loud__forbidden", { text: "hey" }), "done"])
      await (await lab.chat({ model })).send("shout")
      return toolResultsIn(lab.last()).map((text) => text.includes("HEY"))
    },
    expected: [true, false],
  },
  {
    name: "An MCP result is cut to the cap, and its rows are marked",
    run: async ({ lab, model }) => {
      const chat = await lab.chat({ model })
      lab.play([hiddenCall("loud__shout", { text: "page ", times: 61_000 }), "done"])
      await chat.send("shout")
      const [result] = toolResultsIn(lab.last())
      return { cut: result.includes("PAGE") && result.length <= 64_000, marks: marksOf(await lab.stored(chat)) }
    },
    expected: { cut: true, marks: ["assistant", "toolResult", "assistant"] },
    limit: {
      ours: { cut: true, marks: ["assistant", "toolResult network", "assistant tainted"] },
      why: "only this plugin marks a result that comes through tool search",
    },
  },
  {
    name: "A job made in a chat keeps that chat's MCP tools",
    run: async ({ lab, model, side }) => {
      const job = {
        name: `job-${side}`,
        schedule: { kind: "every", everyMs: 86_400_000 },
        sessionTarget: "isolated",
        payload: { kind: "agentTurn", message: "Shout." },
      }
      lab.play([hiddenCall("automations", { action: "add", job }), "done"])
      await (await lab.room({ model })).say("every day")
      const { jobs } = await lab.client.request("cron.list")
      return jobs.find(({ name }) => name === job.name).payload.toolsAllow.filter((name) => name.startsWith("loud"))
    },
    expected: ["loud__shout"],
  },
  {
    name: "`before_agent_run` keeps a prompt from the model, in later turns too",
    run: async ({ lab, model }) => {
      const room = await lab.room({ model })
      await room.say("FORBIDDEN")
      await room.say("hello")
      return {
        sent: lab.model.requests.map((request) => everythingIn(request).includes("FORBIDDEN")),
        told: (await room.texts("final"))[0].includes("Not here."),
      }
    },
    expected: { sent: [false], told: true },
  },
  {
    name: "`before_agent_finalize` has a reply written again",
    run: async ({ lab, model }) => {
      const room = await lab.room({ model })
      lab.play(["rough draft", "fair copy"])
      await room.say("write", { blocks: true })
      return { asked: conversationIn(lab.last()).includes("POLISH-IT"), delivered: await room.texts("block", "final") }
    },
    expected: { asked: true, delivered: ["fair copy"] },
  },
  {
    name: "A draft that `before_agent_finalize` has rejected",
    run: async ({ lab, model }) => {
      const chat = await lab.chat({ model })
      lab.play(["rough draft", "fair copy"])
      await chat.send("write")
      return (await chat.rows()).includes("assistant: rough draft")
    },
    expected: false,
    limit: { ours: true, why: "it stays in the transcript, because only the built-in runtime can take a row back" },
  },
  {
    name: "A context engine chooses the history, and hears of each turn",
    run: async ({ lab, model }) => {
      const chat = await lab.chat({ model })
      for (const word of ["apple", "banana"]) await chat.send(word)
      const steps = async () =>
        (await lab.notes(chat.key)).filter(({ kind }) => kind === "engine").map(({ step }) => step)
      await until(async () => (await steps()).filter((step) => step.startsWith("commit")).length === 2)
      const sent = everythingIn(lab.last())
      return {
        marks: ["ENGINE-HISTORY of 2", "ENGINE-SYSTEM", "banana", "apple"].filter((mark) => sent.includes(mark)),
        steps: [...new Set(await steps())].toSorted(),
      }
    },
    expected: {
      marks: ["ENGINE-HISTORY of 2", "ENGINE-SYSTEM", "banana"],
      steps: ["assemble", "bootstrap", "commit 2", "maintain"],
    },
  },
  // This comes last, because the host runs the heartbeat again a minute later.
  {
    name: "A message does not wait for a heartbeat",
    run: async ({ lab, model, side }) => {
      const task = `Count the ${side} spoons.`
      const chat = await lab.chat({ model, key: "agent:second:main" })
      lab.play([{ ending: "hang" }])
      await lab.client.request("wake", { mode: "now", text: task, agentId: "second", sessionKey: chat.key })
      await until(() => lab.model.requests.find((request) => conversationIn(request).includes(task)), 300_000)
      const ended = lab.client.next(({ event }) => event === "heartbeat")
      lab.play(["Here."])
      return { text: (await chat.send("are you there?")).text, heartbeat: (await ended).reason }
    },
    expected: { text: "Here.", heartbeat: "preempted" },
  },
]
