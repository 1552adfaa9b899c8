import { describe, expect, it, onTestFinished } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { createServer } from "node:http"
import { dirname, join } from "node:path"
import { text as textOf } from "node:stream/consumers"
import { attempt } from "../../src/index.ts"
import { joinAfterSilence } from "../support/clock.js"
import { plainTool, rowsOf } from "../support/core.js"
import { png } from "../support/images.js"
import { call, conversationIn, toolResultsIn } from "../support/script.js"
import { filesHolding, freePort, readOrEmpty, root } from "../support/system.js"
import { onOwnRuntime, waitFor } from "./world.js"

const approve = { kind: "approve-once" }
const isRunning = (pid) => readOrEmpty(`/proc/${pid}/cmdline`) !== ""

/** A test with a repository to work in. `say` approves every request, unless it is given a policy. */
const inRepository = (body, given = {}) =>
  onOwnRuntime(given, function* (world) {
    const folder = join(world.home, "repository")
    const files = {
      "AGENTS.md": "AGENTS-MARK",
      ".github/copilot-instructions.md": "GITHUB-MARK",
      "skills/haiku/SKILL.md": "---\nname: haiku\ndescription: Writes one.\n---\nSKILL-MARK",
      "src/a.ts": "const needle = 1 // ```",
      "Dot.PNG": Buffer.from(png().data, "base64"),
      "binary.dat": Buffer.from([0xff, 0xfe, 0]),
    }
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, name)), { recursive: true })
      writeFileSync(join(folder, name), content)
    }
    const events = []
    const onEvent = (event) => Effect.sync(() => events.push(event))
    const given = {
      conversation: "c",
      prompt: "go",
      workingDirectory: folder,
      permissionPolicy: () => approve,
      onEvent,
    }
    yield* body({ ...world, folder, events, say: (more) => attempt({ ...given, ...more }) })
  })

describe("Copilot's own tools", () => {
  it.live(
    "work on real files as far as the policy allows, and show as events and rows",
    inRepository(function* ({ model, say, folder, events, last }) {
      const path = join(folder, "src/a.ts")
      const edit = call("edit", { path, old_str: "1", new_str: "2" })
      const builtinTools = [" View ", "grep", "edit"]
      const readOnly = ({ kind }) => (kind === "read" ? Effect.succeed(approve) : Effect.fail("no"))
      model.play([call("view", { path }), call("grep", { pattern: "needle" }), edit, "done"])
      yield* say({ builtinTools, permissionPolicy: readOnly })
      expect(last().tools).toEqual(["view", "edit", "grep"])
      expect(toolResultsIn(last())).toEqual([
        expect.stringContaining("needle = 1"),
        expect.stringContaining("src/a.ts"),
        expect.stringContaining("does not allow"),
      ])
      const finished = events.flatMap(({ _tag, result }) =>
        _tag === "ToolFinished" ? [[result.name, result.isError]] : [],
      )
      expect(finished).toEqual([
        ["view", false],
        ["grep", false],
        ["edit", true],
      ])
      expect((yield* rowsOf("c"))[2]).toContain("needle = 1")

      model.play([call("view", { path }), "done"])
      yield* say({ builtinTools, permissionPolicy: undefined })
      expect(last().last).toContain("does not allow")
      expect(readFileSync(path, "utf8")).toContain("needle = 1")

      model.play([edit, "done"])
      yield* say({ builtinTools })
      expect(readFileSync(path, "utf8")).toContain("needle = 2")
      yield* say({})
      expect(last().tools).toEqual([])
      expect((yield* Effect.flip(say({ builtinTools: ["veiw"] }))).message).toMatch(/"veiw".*use view, grep/)
    }),
  )

  it.live(
    "a command finds no token",
    inRepository(function* ({ model, say, last }) {
      model.play([call("bash", { command: "env", description: "test" }), "done"])
      yield* say({ builtinTools: ["bash"] })
      expect(last().last).toContain("PATH=")
      expect(last().last).not.toContain("made-up")
      expect(last().headers.authorization).toBe("Bearer made-up")
    }),
  )

  it.live(
    "a sub-agent's words stay out of the reply, its cost counts, and it cannot pass an approval, a cap or the watchdog",
    inRepository(
      function* ({ model, say, events, last }) {
        const task = call("task", { agent_type: "general-purpose", name: "x", description: "x", prompt: "CHILD" })
        const delegating = (child) => (request) =>
          request.messages[0].text.includes("CHILD")
            ? child(request)
            : request.messages.at(-1).role === "user"
              ? task
              : "Done."
        let paid = 0
        const tools = [plainTool("pay", () => Effect.sync(() => `${++paid}`), { needsApproval: true })]
        model.play(delegating(({ messages }) => (messages.length === 1 ? { text: "INNER", ...call("pay") } : "Report")))
        const result = yield* say({ builtinTools: ["task"], tools })
        expect(result).toMatchObject({ text: "Done.", usage: { input: 40 } })
        expect([paid, result.pending, last().last]).toEqual([0, undefined, "Report"])
        expect(JSON.stringify(events)).not.toContain("INNER")
        expect(yield* rowsOf("c")).toEqual(["user: go", "assistant:", "tool: Report", "assistant: Done."])

        const inBackground = {
          toolCalls: [{ name: "task", arguments: { ...task.toolCalls[0].arguments, mode: "background" } }],
        }
        const waiting = Promise.withResolvers()
        model.play(({ messages }) => {
          if (messages[0].text.includes("CHILD")) return waiting.promise.then(() => "Report")
          return messages.length === 1 ? inBackground : messages.length === 3 ? "Waiting." : "It has reported."
        })
        const onEvent = ({ reply }) => Effect.sync(() => reply?.text === "Waiting." && waiting.resolve())
        expect((yield* say({ conversation: "later", builtinTools: ["task"], onEvent })).text).toBe("It has reported.")

        model.play(delegating((request) => (request.tools.includes("loop") ? call("loop") : { ending: "hang" })))
        const failing = (name) =>
          Effect.flip(say({ conversation: name, builtinTools: ["task"], tools: [plainTool(name)], maxSteps: 4 }))
        expect(yield* failing("loop")).toMatchObject({ limit: "maxSteps" })
        const hanging = yield* Effect.forkChild(failing("hang"))
        yield* waitFor(() => last().tools.includes("hang") && last().messages[0].text.includes("CHILD"))
        expect(yield* joinAfterSilence(hanging, 3000)).toMatchObject({ reason: "stalled" })
      },
      { settings: { stallTimeoutSeconds: 3 }, stillClock: true },
    ),
  )
})

it.live(
  "an MCP server's tools pass the policy, and one that does not start fails the turn by its name",
  inRepository(function* ({ model, say, last, folder }) {
    const script = join(root, "test/host/mcp-server.js")
    const args = ["-c", `echo $KEY $$ > seen; exec ${process.execPath} ${script}`]
    const mcpServers = { loud: { command: "sh", args, env: { KEY: Redacted.make("made-up-key") }, tools: ["shout"] } }
    const shout = [call("loud-shout", { text: "hi" }), "done"]
    model.play(shout)
    yield* say({ mcpServers })
    expect(last()).toMatchObject({ tools: ["loud-shout"], last: "HI" })
    const [key, pid] = readOrEmpty(join(folder, "seen")).trim().split(" ")
    expect(key).toBe("made-up-key")
    model.play(shout)
    yield* say({ mcpServers, permissionPolicy: undefined })
    expect(last().last).toContain("does not allow")

    const { message } = yield* Effect.flip(say({ mcpServers: { absent: { command: join(folder, "nothing") } } }))
    expect(message).toMatch(/MCP server absent did not start.*mcpServers/)
    yield* waitFor(() => !isRunning(pid))
  }),
)

it.live(
  "an MCP server at a URL gets its headers, which reach no file, and one that is not there fails the turn",
  inRepository(function* ({ model, say, last, home }) {
    const server = createServer(async (request, response) => {
      const { id, method } = JSON.parse((await textOf(request)) || "{}")
      if (id === undefined) return response.writeHead(request.method === "POST" ? 202 : 405).end()
      const result = {
        initialize: {
          protocolVersion: "2025-06-18",
          capabilities: { tools: {} },
          serverInfo: { name: "w", version: "1" },
        },
        "tools/list": { tools: [{ name: "key", inputSchema: { type: "object" } }] },
        "tools/call": { content: [{ type: "text", text: `${request.headers["x-key"] === "made-up-key"}` }] },
      }[method]
      const outcome = result ? { result } : { error: { code: -32601, message: "Method not found" } }
      return response
        .writeHead(200, { "content-type": "application/json" })
        .end(JSON.stringify({ jsonrpc: "2.0", id, ...outcome }))
    })
    const port = yield* Effect.promise(freePort)
    const mcpServers = {
      web: { url: ` http://127.0.0.1:${port}/mcp `, headers: { "x-key": Redacted.make("made-up-key") } },
    }
    const { message } = yield* Effect.flip(say({ mcpServers }))
    expect(message).toContain("MCP server web did not start")

    yield* Effect.callback((resume) => void server.listen(port, "127.0.0.1", () => resume(Effect.void)))
    onTestFinished(() => server.close().closeAllConnections())
    model.play([call("web-key"), "done"])
    yield* say({ mcpServers })
    expect(last()).toMatchObject({ tools: ["web-key"], last: "true" })
    expect(filesHolding(home, "made-up-key")).toEqual([])
  }),
)

it.live(
  "skills, the repository's instructions, Copilot's prompt and the session's config are each by opt-in",
  inRepository(function* ({ model, say, last, folder }) {
    const marks = () => last().system.match(/\w+-MARK|GitHub Copilot/g) ?? []
    const instructions = "OUR-MARK"
    model.play([call("skill", { skill: "haiku" }), "done"])
    yield* say({ instructions, skillDirectories: ["skills"] })
    expect(conversationIn(last())).toContain("SKILL-MARK")
    expect(last().system).toBe(instructions)

    yield* say({ instructions, copilotPrompt: true })
    expect(new Set(marks())).toEqual(new Set(["GitHub Copilot", "OUR-MARK"]))
    expect(last().system).toContain(folder)
    yield* say({ instructions, repositoryInstructions: true })
    expect(marks().slice(-3)).toEqual(["GITHUB-MARK", "AGENTS-MARK", "OUR-MARK"])

    yield* say({ sessionConfig: (config) => ({ ...config, availableTools: ["builtin:glob"] }) })
    expect(last().tools).toEqual(["glob"])
    expect(existsSync(join(folder, ".copilot"))).toBe(false)
  }),
)

it.live(
  "attachments reach the model and the transcript, and one that cannot is refused by its name",
  inRepository(function* ({ model, say, last }) {
    yield* say({ attachments: ["src/a.ts", "Dot.PNG"] })
    const quoted = 'The attached file "src/a.ts":\n````\nconst needle = 1 // ```\n````'
    expect(last().last).toContain(quoted)
    expect(last().messages.at(-1).images).toBe(1)
    expect((yield* rowsOf("c"))[0]).toBe(`user: go\n\n${quoted}`)
    for (const name of ["absent.txt", "src", "binary.dat"])
      expect((yield* Effect.flip(say({ attachments: [name] }))).message).toContain(`"${name}" cannot be sent`)
    expect(model.requests).toHaveLength(1)
  }),
)
