import { spawn } from "node:child_process"
import { once } from "node:events"
import { cpSync, existsSync, globSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest"
import { startModelServer } from "../../src/testing/modelServer.ts"
import { runtimesUnder } from "../support/linux.js"
import { packWhole, run, snapshotRepository } from "../support/package.js"
import { createDatabase, startPostgres } from "../support/postgres.js"
import { call, conversationIn, occurrences, toolResultsIn } from "../support/script.js"
import { freePort, root, scratch, until } from "../support/system.js"
import { everyExport } from "./everyExport.js"
import { onThisMachine, pages, playAlong, programOf, unusedIn } from "./pages.js"

const home = scratch("library")
const [, example] = /```ts\n([^]*?)```/.exec(readFileSync(join(root, "README.md"), "utf8"))
/** The exit code of `NodeRuntime.runMain` once a signal has stopped its program. */
const stoppedBySignal = 130
let model

beforeAll(async () => void (model = await startModelServer(["ok"])))
afterAll(async () => {
  await model.close()
  rmSync(home, { recursive: true, force: true })
})

const environment = () => ({
  PATH: process.env.PATH,
  HOME: home,
  COPILOT_GITHUB_TOKEN: "made-up",
  ...model.environment,
})
const typeCheck = (project, ...files) =>
  run(
    "tsc",
    [
      "--noEmit",
      "--strict",
      "--rewriteRelativeImportExtensions",
      "--skipLibCheck",
      "--module",
      "nodenext",
      "--types",
      "node",
      "--typeRoots",
      join(root, "node_modules/@types"),
      ...files,
    ],
    { cwd: project },
  ).catch((error) => error.stdout || error.message)

it.each([
  ["tarball", () => packWhole(home)],
  ["git", async () => `git+${await snapshotRepository(home)}`],
])("the README's example compiles and runs in an empty project, installed from %s", async (name, source) => {
  const project = join(home, name)
  mkdirSync(project)
  writeFileSync(join(project, "package.json"), '{ "type": "module" }')
  writeFileSync(join(project, "main.ts"), example)
  await run("npm", ["install", "--offline", "--no-audit", "effect", await source()], { cwd: project })

  expect(existsSync(join(project, "node_modules/openclaw"))).toBe(false)
  expect(globSync("**/node_modules/effect/package.json", { cwd: project })).toHaveLength(1)
  expect(await typeCheck(project, "main.ts")).toBe("")
  model.play([call("weather", { city: "Oslo" }), "Take an umbrella."])
  expect(await run(process.execPath, ["main.ts"], { cwd: project, env: environment() })).toBe("Take an umbrella.\n")
  expect(model.requests.at(-1).last).toBe("Rain in Oslo")
})

it("git gives the same library as the tarball, so what follows holds for both", () => {
  // From git the package is built without OpenClaw, so the declarations of the host's adapter differ.
  const filesOf = (name) => {
    const cwd = join(home, name, "node_modules/openclaw-copilot-effect/dist/lib")
    return Object.fromEntries(
      globSync("**/*.{js,ts}", { cwd, exclude: ["openclaw/**/*.d.ts"] }).map((file) => [
        file,
        readFileSync(join(cwd, file), "utf8"),
      ]),
    )
  }
  expect(filesOf("git")).toHaveProperty(["index.js"])
  expect(filesOf("git")).toEqual(filesOf("tarball"))
})

it("npm refuses to install the package beside Effect 3", async () => {
  const project = join(home, "older")
  mkdirSync(project)
  writeFileSync(join(project, "package.json"), "{}")
  const tarball = packWhole(home)
  const add = (...names) =>
    run("npm", ["install", "--offline", "--no-audit", "--loglevel=error", "--package-lock-only", ...names], {
      cwd: project,
    })
  const refusal = /error code ERESOLVE[^]*peer effect@"\^4/

  await expect(add(tarball, "effect@3")).rejects.toThrow(refusal)
  await add("effect@3")
  await expect(add(tarball)).rejects.toThrow(refusal)
})

describe("in that project", () => {
  const project = join(home, "tarball")
  beforeAll(() => {
    cpSync(join(root, "examples"), project, { recursive: true })
    // What the examples and the docs need besides. These are copied, so that they use the project's own Effect.
    for (const name of ["vitest", "platform-node", "platform-node-shared", "sql-pg", "sql-sqlite-node"])
      cpSync(join(root, "node_modules/@effect", name), join(project, "node_modules/@effect", name), { recursive: true })
    for (const name of ["vitest", "ws", "undici", "redis"])
      symlinkSync(join(root, "node_modules", name), join(project, "node_modules", name))
  })

  const codeOf = (name) => readFileSync(join(project, name), "utf8").replaceAll(/^\s*(\/\/|\/\*).*|"[^"\n]*"/gm, "")

  const launch = (file, env) => {
    const child = spawn(process.execPath, [file], { cwd: project, env: { ...environment(), ...env } })
    let output = ""
    child.stdout.on("data", (chunk) => (output += chunk))
    onTestFinished(() => void child.kill("SIGKILL"))
    const exited = once(child, "exit")
    return { child, exited, printed: (text) => until(() => output.includes(text)) }
  }

  it("a missing service, a wrong tool argument and an unhandled error do not compile, and the examples do", async () => {
    cpSync(join(import.meta.dirname, "types.ts"), join(project, "types.ts"))
    const examples = ["chat.ts", "server.ts", "review.ts", "rules-server.ts", "cluster/runner.ts", "cluster/client.ts"]
    expect(await typeCheck(project, "types.ts", "agent.test.ts", ...examples)).toBe("")
    for (const name of examples) expect(codeOf(name)).not.toMatch(/(?<!\*) as |\bany\b|\w!\W/)
  })

  it("a module that uses every export emits its declarations", async () => {
    writeFileSync(join(project, "every.ts"), await everyExport())
    expect(await typeCheck(project, "--noEmit", "false", "--declaration", "--outDir", "out", "every.ts")).toBe("")
    expect(readFileSync(join(project, "out/every.d.ts"), "utf8")).toContain("Compaction")
  })

  it("the snippets of each page of the docs compile, and the store that one shows passes the suite", async () => {
    for (const { name, code } of pages) writeFileSync(join(project, `${name}.ts`), code)
    expect(pages.length).toBeGreaterThanOrEqual(10)
    expect(await typeCheck(project, ...pages.map(({ name }) => `${name}.ts`))).toBe("")
    const program = `
      import { Effect } from "effect"
      import { transcriptSuite } from "openclaw-copilot-effect/testing"
      import { MyTranscript } from "./docs-library-stores.ts"
      console.log((await Effect.runPromise(Effect.provide(Effect.forEach(transcriptSuite, ({ run }) => run), MyTranscript))).length)`
    expect(await run(process.execPath, ["--input-type=module", "--eval", program], { cwd: project })).toBe("8\n")
  })

  describe("the snippets run", () => {
    let postgres
    beforeAll(async () => void (postgres = await startPostgres()))
    afterAll(() => postgres?.close())

    const isTest = ({ code }) => code.includes('from "@effect/vitest"')

    it.for(pages.filter((page) => !isTest(page)).map((page) => [page.path, page]))(
      "on %s",
      async ([, { name, code }]) => {
        const folder = join(project, name)
        mkdirSync(folder)
        const local = onThisMachine(code, { modelUrl: model.url, port: await freePort(), folder })
        writeFileSync(join(folder, "page.ts"), programOf(local))
        const env = {
          ...environment(),
          TOKEN_ann: "made-up",
          ...(code.includes("DATABASE_URL") && { DATABASE_URL: await createDatabase(postgres.url) }),
        }
        for (const [id] of code.matchAll(/gpt-[\d.]+/g)) model.addModel({ id })
        model.play(playAlong)
        const before = model.requests.length

        const args = ["--require", join(root, "test/support/loopback-only.cjs"), "page.ts"]
        const printed = await run(process.execPath, args, { cwd: folder, env }).catch((error) => {
          if (code.includes("runMain") && error.code === stoppedBySignal) return error.stdout
          throw new Error(`${error.message}${error.stdout}`)
        })
        expect(printed.match(/(?<=^Ran )\w+$/gm) ?? []).toEqual(unusedIn(code))
        for (const [, line] of code.matchAll(/Effect\.log\("([^"]*)"\)/g)) expect(printed).toContain(line)
        // Effect itself warns when the last runner of a cluster stops.
        expect(printed).not.toMatch(/\b(WARN|ERROR)\b(?!.*No healthy runners)/)
        expect(model.requests.length).toBeGreaterThan(before)
      },
    )

    it("as tests, on the pages that show some, and so does the example test", async () => {
      for (const { name, code } of pages.filter(isTest)) writeFileSync(join(project, `${name}.test.ts`), code)
      const args = [
        join(root, "node_modules/vitest/vitest.mjs"),
        "run",
        "--maxWorkers=1",
        "--reporter=json",
        "--outputFile=tests.json",
      ]
      await run(process.execPath, args, { cwd: project, env: environment() })
      const { testResults } = JSON.parse(readFileSync(join(project, "tests.json"), "utf8"))
      expect(testResults.map(({ status }) => status)).toEqual(Array(pages.filter(isTest).length + 1).fill("passed"))
    })
  })

  it("the review bot reads its folder and nothing else, asks an MCP server, and gives a typed verdict", async () => {
    const folder = join(home, "reviewed")
    mkdirSync(folder)
    writeFileSync(join(folder, "app.js"), "eval(input)")
    writeFileSync(join(home, "private.txt"), "PRIVATE")
    symlinkSync(join(home, "private.txt"), join(folder, "link.txt"))
    const verdict = { approve: false, findings: [{ file: "app.js", line: 1, problem: "It calls eval." }] }
    const view = (name) => call("view", { path: join(folder, name) })
    model.play([
      call("team-rules"),
      view("app.js"),
      view("link.txt"),
      view("../private.txt"),
      `Here: ${JSON.stringify(verdict)}`,
    ])

    expect(
      JSON.parse(await run(process.execPath, ["review.ts", folder], { cwd: project, env: environment() })),
    ).toEqual(verdict)
    const refused = expect.stringContaining("may only read its folder")
    expect(toolResultsIn(model.requests.at(-1))).toEqual([
      expect.stringContaining("Never call eval"),
      "eval(input)",
      refused,
      refused,
    ])
    expect(model.requests.at(-1).tools).toEqual(["view", "grep", "glob", "team-rules"])
    expect(readFileSync(join(project, "review.ts"), "utf8").trimEnd().split("\n").length).toBeLessThanOrEqual(40)
    expect(runtimesUnder(home)).toEqual([])
  })

  it("the terminal chat streams, stops a reply on Ctrl-C, and goes on", async () => {
    model.play([{ text: "Once upon", ending: "hang" }, "The end."])
    const { child, printed, exited } = launch("chat.ts")
    child.stdin.write("A story, please.\n")
    await printed("Once upon")
    child.kill("SIGINT")
    await printed("[stopped]")
    await until(() => model.requests.at(-1).signal.aborted)
    child.stdin.end("Finish it.\n")
    await printed("The end.")
    expect(conversationIn(model.requests.at(-1))).toContain("A story, please.")
    expect(await exited).toEqual([0, null])
  })

  it("the chat backend keeps users apart, regenerates, takes an approval after a restart, and aborts on a disconnect", async () => {
    const port = await freePort()
    const start = async () => {
      const server = launch("server.ts", { PORT: port })
      await server.printed("Listening")
      return server
    }
    const ask = async (token, path, body, method = "POST", signal) => {
      const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" }
      const response = await fetch(`http://127.0.0.1:${port}/chats/${path}`, {
        method,
        headers,
        signal,
        ...(body && { body: JSON.stringify(body) }),
      })
      return { status: response.status, ...(response.status !== 401 && (await response.json())) }
    }
    const historyOf = (token) => ask(token, "trip", undefined, "GET")

    const first = await start()
    model.play(["Hello.", "Hi.", "Good day.", call("book", { city: "Oslo", nights: 7 }), "It is booked."])
    for (const token of ["alice", "bob", "alice"]) await ask(token, "trip", { prompt: "hi", id: "1" })
    expect(model.requests.slice(-2).map(({ headers }) => headers.authorization)).toEqual(["Bearer alice", "Bearer bob"])
    expect(runtimesUnder(home)).toHaveLength(1)
    expect((await ask("alice", "trip/regenerate")).text).toBe("Good day.")
    const { pending } = await ask("alice", "trip", { prompt: "Book Oslo." })
    first.child.kill("SIGKILL")
    await first.exited

    const second = await start()
    expect((await historyOf("alice")).pending).toEqual(pending)
    const decisions = [{ id: pending[0].id, approved: true }]
    expect(await ask("bob", "trip/decisions", decisions)).toMatchObject({
      status: 409,
      _tag: "RequestRefused",
      message: expect.stringContaining("does not wait"),
    })
    expect((await ask("alice", "trip/decisions", decisions)).text).toBe("It is booked.")
    await second.printed("Booked 7 nights in Oslo")
    expect((await historyOf("alice")).entries.map(({ row }) => row.text)).toEqual([
      "hi",
      "Good day.",
      "Book Oslo.",
      "",
      "Booked.",
      "It is booked.",
    ])
    expect((await ask("", "trip", { prompt: "hi" })).status).toBe(401)

    model.play([{ text: "Half", ending: "hang" }])
    const [hangUp, before] = [new AbortController(), model.requests.length]
    const leaving = ask("bob", "trip", { prompt: "And then?" }, "POST", hangUp.signal)
    await until(() => model.requests.length > before)
    hangUp.abort()
    await expect(leaving).rejects.toThrow("aborted")
    await until(() => model.requests.at(-1).signal.aborted)

    second.child.kill("SIGTERM")
    expect(await second.exited).toEqual([stoppedBySignal, null])
    expect(runtimesUnder(home)).toEqual([])
  })

  it("one command starts the cluster's runners and its client, whose reply outlives the runner that began it", async () => {
    const demo = [join(root, "scripts/clusterDemo.js"), join(project, "cluster")]
    const printed = await run(process.execPath, demo, { cwd: project })
    expect(printed).toMatch(
      /Your hotel is \nRunner \d is killed\.[^]*\[corrected\] I have booked your hotel in Oslo\.\n$/,
    )
    expect(occurrences(printed, "Booked a hotel in Oslo for ann")).toBe(1)
  })

  it("the SDK is looked for in OpenClaw's folder too, and a missing one is looked for again", async () => {
    const github = join(project, "node_modules/@github")
    const fallback = join(home, ".openclaw/npm-runtime/copilot")
    const program = `
      import { Console, Effect } from "effect"
      import { symlinkSync } from "node:fs"
      import { attempt, layer } from "openclaw-copilot-effect"
      const say = attempt({ prompt: "hi" }).pipe(Effect.match({ onSuccess: ({ text }) => text, onFailure: ({ code, missing }) => code + " " + missing }), Effect.tap(Console.log))
      const [from, to] = process.argv.slice(1)
      await Effect.runPromise(Effect.all([say, Effect.sync(() => from && symlinkSync(from, to)), say]).pipe(Effect.provide(layer())))`
    const twice = (...link) =>
      run(process.execPath, ["--input-type=module", "--eval", program, ...link], { cwd: project, env: environment() })
    model.play(["ok"])

    for (const platform of globSync(join(github, "copilot-sdk-*"))) rmSync(platform, { recursive: true })
    expect(await twice()).toBe("COPILOT_SDK_MISSING runtime\n".repeat(2))
    rmSync(github, { recursive: true })
    mkdirSync(fallback, { recursive: true })
    expect(await twice(join(root, "node_modules"), join(fallback, "node_modules"))).toBe(
      "COPILOT_SDK_MISSING sdk\nok\n",
    )
  })
})
