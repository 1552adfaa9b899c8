// What the library adds to Copilot's own tools: rules, approvals, limits on commands, and what a turn leaves behind.
import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { existsSync, readdirSync, symlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { answerWithUsage, attempt, history, reset, resume } from "../../src/index.ts"
import { pricedModels } from "../support/account.js"
import { bash, makeCheckout, processesIn, untilFile } from "../support/checkout.js"
import { jump, onStillClock, untilAsleep } from "../support/clock.js"
import { allAtOnce, plainTool } from "../support/core.js"
import { call, conversationIn, sharedPrefix, toolResultsIn } from "../support/script.js"
import { filesHolding, readOrEmpty, root } from "../support/system.js"
import { makeWorld, waitFor } from "./world.js"

const approve = () => ({ kind: "approve-once" })
const refused = expect.stringContaining("does not allow")
const together = (...calls) => ({ toolCalls: calls.flatMap(({ toolCalls }) => toolCalls) })

/** Each `app` is a process's life. `say` has all of Copilot's tools, and no permission unless it is given one. */
const inCheckout = (body) => () =>
  Effect.gen(function* () {
    const world = yield* makeWorld([], {}, pricedModels)
    const folder = makeCheckout(join(world.home, "checkout"), {
      "a.txt": "one\n",
      "skills/haiku/SKILL.md": "---\nname: haiku\ndescription: Writes one.\n---\nSKILL-MARK",
    })
    const events = []
    const onEvent = (event) => Effect.sync(() => events.push(event))
    const agent = { conversation: "c", model: "thrifty", workingDirectory: folder, builtinTools: ["*"], onEvent }
    yield* Effect.gen(() =>
      body({
        ...world,
        folder,
        events,
        at: (name) => join(folder, name),
        app: (steps) => world.app(Effect.gen(steps)),
        say: (script, more) =>
          Effect.suspend(() => (world.model.play(script), attempt({ ...agent, prompt: "go", ...more }))),
        decide: (decisions, more) => resume({ ...agent, decisions, ...more }),
      }),
    )
  }).pipe(Effect.scoped)

describe("a turn's commands", () => {
  const anyCommand = { permissions: { commands: ["*"] } }

  it.live(
    "report their output while they run, and what the model heard of their end outlasts a restart",
    inCheckout(function* ({ app, say, at, events, last }) {
      const progress = () => events.flatMap(({ _tag, text }) => (_tag === "ToolProgressed" ? text : [])).join("")
      const script = [bash(`echo one; ${untilFile("go")}; echo two`, { mode: "async" }), "I will wait.", "It ended."]
      yield* app(function* () {
        const turn = yield* Effect.forkChild(say(script, anyCommand))
        yield* waitFor(() => progress() === "one\n" && events.some(({ reply }) => reply?.text === "I will wait."))
        writeFileSync(at("go"), "")
        expect(yield* Fiber.join(turn)).toMatchObject({ text: "It ended.", changedFiles: ["go"] })
        expect(progress()).toBe("one\ntwo\n")
      })
      const before = last()
      yield* app(function* () {
        yield* say(["ok"], anyCommand)
      })
      expect(sharedPrefix(before, last())).toBe(1)
    }),
  )

  it.live("are waited for past the stall limit, and stopped at their own, of which the model and the result tell", () =>
    onStillClock(
      inCheckout(function* ({ app, say, folder, last }) {
        const once = { ...anyCommand, once: true, turnId: "t", commandWaitSeconds: 1000 }
        yield* app(function* () {
          const script = [bash("trap '' TERM; sleep 400", { mode: "async" }), "I will wait.", "It never ended."]
          const turn = yield* Effect.forkChild(say(script, once))
          yield* Effect.andThen(untilAsleep(1_000_000), jump(999_000))
          expect(processesIn(folder)).not.toEqual([])
          yield* jump(1000)
          const result = yield* Fiber.join(turn)
          expect(result).toMatchObject({ text: "It never ended.", stoppedCommands: ["trap '' TERM; sleep 400"] })
          expect(last().last).toMatch(/have been stopped.*sleep 400/)
          expect(processesIn(folder)).toEqual([])
          expect(yield* say([], once)).toEqual(result)
        })
      })(),
    ),
  )

  it.live.each(["interrupted", "robbed of its runtime"])("do not outlive a turn that is %s", (how) =>
    inCheckout(function* ({ app, say, folder, signalRuntimes, last }) {
      const task = call("task", { agent_type: "general-purpose", name: "x", description: "x", prompt: "CHILD" })
      const script = [
        bash("sleep 401", { mode: "async", detach: true }),
        task,
        bash("(setsid nohup sleep 402 >/dev/null 2>&1 &); env -i sleep 403 & sleep 404"),
        "Went on.",
      ]
      yield* app(function* () {
        const turn = yield* Effect.forkChild(say(script, anyCommand))
        yield* waitFor(() => processesIn(folder).filter(({ command }) => /^sleep 40\d$/.test(command)).length === 4)
        if (how === "interrupted") yield* Fiber.interrupt(turn)
        else {
          signalRuntimes("SIGKILL")
          expect((yield* Fiber.join(turn)).stoppedCommands).toContain("sleep 402")
          expect(last().last).toContain("have been stopped")
        }
        expect(processesIn(folder)).toEqual([])
      })
    })(),
  )

  it.live(
    "get their own turn's variables and no other's, and a secret one reaches neither the model nor a file",
    inCheckout(function* ({ app, say, model, home, events }) {
      const script = ({ messages, last }) => (messages.length === 1 ? bash("echo is $WHO $KEY; seq 9000") : last)
      const envs = { a: { WHO: "a", KEY: Redacted.make("made-up-password") }, b: { " WHO ": "b" }, c: undefined }
      yield* app(function* () {
        const results = yield* allAtOnce(Object.entries(envs), ([conversation, env]) =>
          say(script, { ...anyCommand, conversation, env }),
        )
        expect(results.map(({ text }) => /^is.*/m.exec(text)[0])).toEqual(["is a <redacted>", "is b", "is"])
        for (const env of [{ COPILOT_API_URL: "x" }, { "A=B": "x" }, { A: 1 }])
          expect((yield* Effect.flip(say([], { env }))).message).toContain(Object.keys(env)[0])
      })
      expect(JSON.stringify([model.requests, events])).not.toContain("made-up-password")
      expect(filesHolding(home, "made-up-password")).toEqual([])
    }),
  )
})

it.live(
  "a large output stays readable to its conversation alone, until a reset, and our own tools' results stay whole",
  inCheckout(function* ({ app, say, last, home }) {
    const permissions = { commands: ["seq"] }
    let path
    yield* app(function* () {
      const tools = [plainTool("long", () => Effect.succeed("word ".repeat(9000)))]
      yield* say([call("long"), bash("seq -f 'line %g' 5000"), "ok"], { permissions, tools })
      expect(toolResultsIn(last()).map(({ length }) => length > 2000)).toEqual([true, false])
      ;[, path] = /Saved to: (\S+)/.exec(last().last)
      yield* say([bash("seq 9000"), "ok"], { permissions, conversation: undefined })
      expect(readdirSync(join(home, "outputs"))).toHaveLength(1)
    })
    yield* app(function* () {
      const script = [
        call("view", { path, view_range: [4999, 5000] }),
        call("grep", { pattern: "e 4321", paths: path, output_mode: "content" }),
        "ok",
      ]
      yield* say(script)
      expect(toolResultsIn(last()).slice(-2)).toEqual([
        expect.stringContaining("line 5000"),
        expect.stringContaining("line 4321"),
      ])
      yield* say(script, { conversation: "other" })
      expect(toolResultsIn(last())).toEqual([refused, refused])
      yield* reset({ conversation: "c" })
      expect(filesHolding(home, "line 4321")).toEqual([])
    })
  }),
)

it.live.each(["approve-for-session", "approve-for-location"])("%s lasts no longer than its turn", (kind) =>
  inCheckout(function* ({ app, say, at, folder }) {
    const create = (name) => call("create", { path: at(name), file_text: "x" })
    let asked = 0
    const permissionPolicy = () => (asked++, { kind, approval: { kind: "write" }, locationKey: folder })
    yield* app(function* () {
      const builtinTools = ["create"]
      const first = yield* say([create("b"), create("c"), "ok"], { builtinTools, permissionPolicy })
      expect([first.changedFiles, asked]).toEqual([["b", "c"], 1])
      for (const conversation of ["c", "other"])
        yield* say([create("d"), "ok"], {
          builtinTools,
          conversation,
          permissionPolicy: () => ({ kind: "reject", feedback: "No." }),
        })
      expect(existsSync(at("d"))).toBe(false)
    })
  })(),
)

describe("with otherwise: pending", () => {
  const permissions = { write: ["."], commands: ["cat"], otherwise: "pending" }

  it.live.each(["thrifty", "gpt-5.4", "claude-opus-4.6"])(
    "on %s, a call waits through a restart, holds back later ones, and runs once",
    (id) =>
      inCheckout(function* ({ app, say, decide, model, at, last }) {
        const given = { permissions, model: id }
        const script = [together(bash("cat a.txt"), bash("echo two >> a.txt"), bash("cat a.txt")), "Done."]
        const { pending } = yield* app(function* () {
          return yield* say(script, given)
        })
        expect([pending.map((each) => each.arguments.command), model.requests.length]).toEqual([
          ["echo two >> a.txt"],
          1,
        ])
        expect(readOrEmpty(at("a.txt"))).toBe("one\n")
        yield* app(function* () {
          expect((yield* history({ conversation: "c" })).pending).toEqual(pending)
          const decisions = [{ id: pending[0].id, approved: true }]
          const result = yield* decide(decisions, given)
          expect(result).toMatchObject({ text: "Done.", changedFiles: ["a.txt"] })
          expect(yield* decide(decisions, given)).toEqual(result)
        })
        expect(toolResultsIn(last()).map((text) => text.replace(/\s*<shellId.*/, ""))).toEqual(["one", "", "one\ntwo"])
        expect([readOrEmpty(at("a.txt")), model.requests.length]).toEqual(["one\ntwo\n", 2])
      })(),
  )

  it.live(
    "a file tool and an MCP tool wait too, a refusal reaches the model, and an approval covers one call",
    inCheckout(function* ({ app, say, decide, home, last, endpoint, model }) {
      const mcpServers = { loud: { command: process.execPath, args: [join(root, "test/host/mcp-server.js")] } }
      const given = { permissions, mcpServers, endpoint: endpoint() }
      const create = (name) => call("create", { path: join(home, name), file_text: "x" })
      yield* app(function* () {
        const first = yield* say(
          [together(create("yes"), create("no"), call("loud-shout", { text: "hi" })), create("next")],
          given,
        )
        expect(model.requests).toHaveLength(1)
        const next = yield* decide(
          first.pending.map(({ id }, at) => ({ id, approved: at !== 1 })),
          given,
        )
        expect(toolResultsIn(last())).toEqual([
          expect.stringContaining("Created"),
          expect.stringContaining("not approved"),
          "HI",
        ])
        expect(next).toMatchObject({ pending: [{ name: "create" }], changedFiles: ["../yes"] })
      })
      expect(["yes", "no", "next"].map((name) => existsSync(join(home, name)))).toEqual([true, false, false])
    }),
  )
})

it.live(
  "rules keep the file tools to their folders, through links and .., and leave the rest to the policy",
  inCheckout(function* ({ app, say, at, home, last }) {
    const secret = join(home, "secret.txt")
    writeFileSync(secret, "SECRET")
    symlinkSync(secret, at("link"))
    symlinkSync(join(home, "made"), at("dangling"))
    const patch = (head) => call("apply_patch", `*** Begin Patch\n${head}\n@@\n-one\n+two\n*** End Patch\n`)
    const calls = [
      call("view", { path: at("link") }),
      call("rg", { pattern: "S", paths: [".", "../secret.txt"] }),
      call("apply_patch", "*** Begin Patch\n*** Add File: dangling\n+x\n*** End Patch\n"),
      patch("*** Update File: link"),
      patch("*** Update File: a.txt\n*** Move to: ../moved"),
      call("web_fetch", { url: "http://127.0.0.1/" }),
    ]
    const given = { model: "gpt-5.4", permissions: { write: [" ./ "], hosts: ["example.com"] } }
    yield* app(function* () {
      const { changedFiles } = yield* say([...calls, patch("*** Update File: a.txt"), "ok"], given)
      expect([toolResultsIn(last()).slice(0, -1), changedFiles]).toEqual([calls.map(() => refused), ["a.txt"]])
      const asked = []
      const permissionPolicy = ({ path }) => (asked.push(path), approve())
      yield* say([call("view", { path: at("a.txt") }), calls[0], "ok"], { ...given, permissionPolicy })
      expect([asked, last().last]).toEqual([[at("link")], "SECRET"])
      for (const permissions of [{ reed: ["."] }, { read: "." }, { read: [""] }, { hosts: ["a b"] }])
        expect((yield* Effect.flip(say([], { permissions }))).message).toMatch(/^permissions|\spermissions/)
    })
  }),
)

it.live(
  "a loaded skill outlasts a restart, and sessionConfig's onEvent is called",
  inCheckout(function* ({ app, say, last }) {
    const types = []
    const sessionConfig = (config) => ({ ...config, onEvent: ({ type }) => types.push(type) })
    const given = { skillDirectories: ["skills"], sessionConfig }
    yield* app(function* () {
      expect((yield* say([call("skill", { skill: "haiku" }), "ok"], given)).text).toBe("ok")
    })
    const before = last()
    yield* app(function* () {
      yield* say(["ok"], given)
    })
    expect(conversationIn(last())).toContain("SKILL-MARK")
    expect([sharedPrefix(before, last()), types.includes("skill.invoked")]).toEqual([1, true])
  }),
)

it.live(
  "a sub-agent has its own instructions and tools and the turn's rules, and its calls show as progress",
  inCheckout(function* ({ app, say, model, events, at }) {
    const subAgents = { reader: { description: "Reads.", instructions: "READER-MARK", tools: [" View "] } }
    const task = call("task", { agent_type: "reader", name: "x", description: "x", prompt: "Read." })
    const script = [task, call("view", { path: at("a.txt") }), call("view", { path: at("..") }), "Report", "ok"]
    yield* app(function* () {
      yield* say(script, { builtinTools: ["view", "bash"], subAgents, permissions: { read: ["."] } })
    })
    const child = model.requests[3]
    expect([child.tools, child.system.includes("READER-MARK"), toolResultsIn(child)]).toEqual([
      ["view"],
      true,
      ["one\n", refused],
    ])
    expect(events.filter(({ _tag }) => _tag === "ToolProgressed")).toMatchObject(
      Array(2).fill({ call: { name: "task" }, text: expect.stringMatching(/^view \{"path"/) }),
    )
  }),
)

it.live(
  "an MCP server that has died is started again, within the turn and for the next",
  inCheckout(function* ({ app, say, at, folder, last }) {
    const args = ["-c", `echo $$ > pid; exec ${process.execPath} ${join(root, "test/host/mcp-server.js")}`]
    const given = {
      builtinTools: [],
      mcpServers: { loud: { command: "sh", args } },
      permissions: { mcpServers: ["loud"] },
    }
    const kill = Effect.suspend(() => {
      process.kill(Number(readOrEmpty(at("pid"))), "SIGKILL")
      return waitFor(() => processesIn(folder).length === 0)
    })
    const [shout, tools] = [call("loud-shout", { text: "hi" }), [plainTool("kill", () => Effect.as(kill, "killed"))]]
    yield* app(function* () {
      yield* say([call("kill"), shout, shout, "ok"], { ...given, tools })
      expect(toolResultsIn(last())).toEqual(["killed", expect.stringContaining("Transport closed"), "HI"])
      yield* Effect.andThen(kill, say([shout, "ok"], { ...given, tools }))
      expect(last().last).toBe("HI")
    })
  }),
)

it.live(
  "an answer that needed a repair names the files that each try has changed",
  inCheckout(function* ({ app, at, folder, model }) {
    const create = (name) => call("create", { path: at(name), file_text: "x" })
    model.play([create("b"), "No JSON.", create("c"), "7"])
    const input = { prompt: "go", workingDirectory: folder, builtinTools: ["create"], permissions: { write: ["."] } }
    yield* app(function* () {
      const result = yield* answerWithUsage(Schema.Int, { ...input, model: "thrifty", repairs: 1 })
      expect(result).toMatchObject({ value: 7, changedFiles: ["b", "c"] })
    })
  }),
)
