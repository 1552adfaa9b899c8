import { existsSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it } from "vitest"
import { runtimesUnder } from "../../support/linux.js"
import { call, conversationIn, everythingIn, hiddenCall, occurrences, toolResultsIn } from "../../support/script.js"
import { filesHolding, readOrEmpty, until } from "../../support/system.js"
import { secrets } from "../config.js"
import { ours, useLab } from "../lab.js"

const lab = useLab()
const homeOf = (agent) => join(lab.openclaw.state, "agents", agent, "agent/copilot")
const streams = (frames, name) =>
  frames.filter(({ event, payload }) => event === "agent" && payload.stream === name).map(({ payload }) => payload.data)

describe("a subscription turn", () => {
  it("streams reasoning, a tool call and the reply, and is stored once", async () => {
    lab.play([
      { reasoning: "Let me look.", ...call("read", { path: "note.txt" }), usage: { input: 100, output: 7 } },
      { ...lab.streamed("It is ", "a ", "note."), usage: { input: 200, output: 3, cached: 50 } },
    ])
    const chat = await lab.chat()
    const { text, frames } = await chat.send("What does the note say?")

    expect(text).toBe("It is a note.")
    expect(streams(frames, "assistant").map(({ delta }) => delta)).toEqual(["It is", " a", " note."])
    expect(streams(frames, "thinking").at(-1).text).toBe("Let me look.")
    expect(streams(frames, "tool").map(({ name, phase }) => `${name} ${phase}`)).toEqual(["read start", "read result"])
    expect(await chat.rows()).toEqual([
      "user: What does the note say?",
      "assistant:",
      "toolResult: The note says COOKED-RESULT.",
      "assistant: It is a note.",
    ])
    const { usage } = (await lab.notes(chat.key)).find(({ kind }) => kind === "llm_output")
    expect(usage).toMatchObject({ input: 250, cacheRead: 50, output: 10 })
  })

  it("gives the model OpenClaw's instructions and nothing of the runtime's own", async () => {
    await (await lab.chat()).send("hello")
    expect(lab.last().system).toContain("AGENTS-MARK")
    expect(everythingIn(lab.last())).not.toMatch(/RUNTIME-ONLY-MARK|Copilot CLI/)
    expect(lab.last().tools).toEqual(expect.arrayContaining(["read", "write", "exec"]))
    expect(lab.last().tools.filter((name) => ["bash", "view", "task", "skill"].includes(name))).toEqual([])
    expect(lab.model.log.filter(({ url }) => url.includes("mcp"))).toEqual([])
  })

  it("goes on in the same session, and stores a repeated word twice", async () => {
    const chat = await lab.chat()
    await chat.send("yes")
    await chat.send("yes")
    expect(lab.last().messages.map(({ role }) => role)).toEqual(["user", "assistant", "user"])
    expect(await chat.rows()).toEqual(["user: yes", "assistant: ok", "user: yes", "assistant: ok"])
  })

  it("keeps two agents apart in home, process and token", async () => {
    await (await lab.chat()).send("one")
    await (await lab.chat({ agent: "second", model: "github-copilot/auto" })).send("two")
    expect(lab.model.requests.map(({ headers }) => headers.authorization)).toEqual([
      `Bearer ${secrets.token}`,
      `Bearer ${secrets.profileToken}`,
    ])

    const [first, second] = ["main", "second"].map((agent) => runtimesUnder(homeOf(agent)))
    expect(first.length).toBeGreaterThan(0)
    expect(second.length).toBeGreaterThan(0)
    expect(JSON.stringify(first)).not.toMatch(new RegExp(`${secrets.bystander}|${secrets.profileToken}`))
    expect(JSON.stringify(second)).not.toContain(secrets.token)
    expect(filesHolding(homeOf("main"), secrets.token)).toEqual([])
    expect(filesHolding(homeOf("second"), secrets.profileToken)).toEqual([])
  })

  it("answers /btw without a session of ours", async () => {
    const chat = await lab.chat({ model: ours })
    await chat.send("The word is tangerine.")
    lab.play(["A fruit."])
    const answered = lab.client.next(({ event }) => event === "chat.side_result")
    chat.start("/btw what was the word?")
    expect((await answered).text).toBe("A fruit.")
    expect(conversationIn(lab.last())).toContain("tangerine")
    expect(conversationIn(lab.last())).not.toContain("<current_datetime>")
    await chat.send("And now?")
    expect(await lab.rebuilds(chat)).toEqual([])
  })
})

describe("OpenClaw's tools", () => {
  it("write, read and run commands in the workspace", async () => {
    lab.play([
      call("write", { path: "made.txt", content: "made by the model" }),
      call("read", { path: "made.txt" }),
      call("exec", { command: "wc -w < made.txt" }),
      "done",
    ])
    await (await lab.chat()).send("work")
    expect(readFileSync(join(lab.openclaw.workspace, "made.txt"), "utf8")).toBe("made by the model")
    expect(toolResultsIn(lab.last()).slice(1)).toEqual(["made by the model", "4"])
  })

  it("are neither offered nor run when the policy denies them", async () => {
    const command = { command: `touch ${join(lab.home, "forbidden")}` }
    lab.play([call("exec", command), hiddenCall("exec", command), "done"])
    expect((await (await lab.chat({ agent: "second", model: "github-copilot/auto" })).send("try")).text).toContain(
      "done",
    )
    expect(lab.last().tools).toContain("read")
    expect(lab.last().tools).not.toContain("exec")
    expect(lab.last().tools).not.toContain("ask_user")
    expect(toolResultsIn(lab.last())).toHaveLength(2)
    expect(existsSync(join(lab.home, "forbidden"))).toBe(false)
  })

  it("act with the authority of whoever sent the message", async () => {
    const group = await lab.room({ model: ours, group: true })
    for (const sender of ["owner", "guest", "owner"]) {
      lab.play([hiddenCall("lab_echo", { text: "hi" }), "done"])
      await group.say("echo", { sender })
    }
    const echoes = (await lab.notes(group.key)).filter(({ kind }) => kind === "echo")
    expect(echoes.map(({ sender, owner }) => [sender, owner])).toEqual([
      ["owner", true],
      ["guest", false],
      ["owner", true],
    ])
    expect(await lab.rebuilds(group)).toEqual([])
  })

  it("tell the model why a call failed", async () => {
    lab.play([hiddenCall("lab_fail"), call("read", { path: { not: "text" } }), "sorry"])
    await (await lab.chat()).send("try")
    expect(toolResultsIn(lab.last())).toEqual([
      expect.stringContaining("The lab is on fire."),
      expect.stringContaining("path"),
    ])
  })
})

describe("stopping", () => {
  it("ends the model request, keeps the half reply once, and lets the next turn work", async () => {
    lab.play([{ text: "Half a thought", ending: "hang" }])
    const chat = await lab.chat()
    const run = chat.start("go")
    await until(() => streams(run.frames(), "assistant").length > 0)
    await run.abort()
    expect((await run.done).state).toBe("aborted")
    await until(() => lab.last().signal.aborted)

    lab.play(["next"])
    expect((await chat.send("again")).text).toBe("next")
    expect(await chat.rows()).toEqual(["user: go", "assistant: Half a thought", "user: again", "assistant: next"])
    expect(occurrences(conversationIn(lab.last()), "Half a thought")).toBe(1)
  })

  /** The gateway's clock is real. If a slow machine uses the time up before the command begins, it gets twice as much. */
  const startCommand = async (timeoutMs) => {
    const pidFile = join(lab.home, `pid-${timeoutMs}`)
    lab.play([call("exec", { command: `echo $$ > ${pidFile}; exec sleep 300`, yieldMs: 100_000 }), "never"])
    const chat = await lab.chat()
    const run = chat.start("wait", { timeoutMs })
    const readPid = () => readOrEmpty(pidFile).trim()
    let over = false
    void run.done.then(() => (over = true))
    await until(() => readPid() || over)
    return readPid() || !timeoutMs ? { chat, run, pid: readPid() } : startCommand(2 * timeoutMs)
  }

  it.each([
    ["an abort", undefined, (run) => run.abort()],
    ["the host's timeout", 4000, () => undefined],
  ])("kills a running command on %s", async (_, timeoutMs, stop) => {
    const { chat, run, pid } = await startCommand(timeoutMs)
    await stop(run)
    await run.done
    await until(() => !existsSync(`/proc/${pid}`))
    expect(lab.model.requests).toHaveLength(1)

    lab.play(["next"])
    expect((await chat.send("again")).text).toBe("next")
    expect(JSON.stringify(lab.last().body)).toContain("sleep 300")
  })
})
