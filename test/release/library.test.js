import { spawn } from "node:child_process"
import { once } from "node:events"
import { cpSync, existsSync, globSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest"
import { startSupport } from "../../scripts/support.js"
import { startModelServer } from "../../src/testing/modelServer.ts"
import { bash, makeCheckout } from "../support/checkout.js"
import { runtimesUnder } from "../support/linux.js"
import { packWhole, run, snapshotRepository } from "../support/package.js"
import { createDatabase, startPostgres } from "../support/postgres.js"
import { call, conversationIn, occurrences, toolResultsIn } from "../support/script.js"
import { filesHolding, freePort, root, scratch, until } from "../support/system.js"
import { openPage } from "./browser.js"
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

  const launch = (...args) => {
    const child = spawn(process.execPath, args, { cwd: project, env: environment() })
    let output = ""
    child.stdout.on("data", (chunk) => (output += chunk))
    onTestFinished(() => void child.kill("SIGKILL"))
    const exited = once(child, "exit")
    return { child, exited, printed: (text) => until(() => output.includes(text) && output) }
  }

  it("a missing service, a wrong tool argument and an unhandled error do not compile, and the examples do", async () => {
    cpSync(join(import.meta.dirname, "types.ts"), join(project, "types.ts"))
    const examples = globSync("**/*.ts", { cwd: join(root, "examples"), exclude: ["*.test.ts"] })
    expect(await typeCheck(project, "types.ts", "agent.test.ts", ...examples)).toBe("")
    for (const name of examples) expect(codeOf(name)).not.toMatch(/(?<!\*) as |\bany\b|\w!\W/)
  })

  it("a module that uses every export emits its declarations", async () => {
    writeFileSync(join(project, "every.ts"), await everyExport())
    expect(await typeCheck(project, "--noEmit", "false", "--declaration", "--outDir", "out", "every.ts")).toBe("")
    expect(readFileSync(join(project, "out/every.d.ts"), "utf8")).toContain("Compaction")
  })

  it("the snippets of each page of the docs compile, and the example store passes the suite", async () => {
    for (const { name, code } of pages) writeFileSync(join(project, `${name}.ts`), code)
    expect(pages.length).toBeGreaterThanOrEqual(9)
    expect(await typeCheck(project, ...pages.map(({ name }) => `${name}.ts`))).toBe("")
    const program = `
      import { Effect } from "effect"
      import { transcriptSuite } from "openclaw-copilot-effect/testing"
      import { MyTranscript } from "./map-store.ts"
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
        // A page that imports a home needs one that has been used.
        if (code.includes("importHome")) mkdirSync(join(folder, "transcripts"))
        const local = onThisMachine(code, { modelUrl: model.url, port: await freePort(), folder })
        writeFileSync(join(folder, "page.ts"), programOf(local))
        const env = {
          ...environment(),
          TOKEN_ann: "made-up",
          COPILOT_EFFECT_CLUSTER_SECRET: "made-up-secret-of-the-cluster",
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
    const refused = expect.stringContaining("does not allow")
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

  it("the bot that fixes tests does so, and its file tools can neither read nor write outside its folder", async () => {
    const folder = makeCheckout(join(home, "broken"), { "test.sh": "grep right answer.txt", "answer.txt": "wrong" })
    const outside = join(home, "outside.txt")
    writeFileSync(outside, "OUTSIDE")
    symlinkSync(home, join(folder, "up"))
    symlinkSync(join(home, "made.txt"), join(folder, "dangling"))
    const escapes = [
      ...[outside, "../outside.txt", join(folder, "up/outside.txt")].flatMap((path) => [
        call("view", { path }),
        call("grep", { pattern: "OUT", paths: path }),
        call("edit", { path, old_str: "OUTSIDE", new_str: "x" }),
        call("edit", { path, old_str: "a guess", new_str: "x" }),
      ]),
      call("glob", { pattern: "*", paths: ["up"] }),
      ...["dangling", "up/made.txt", "../made.txt", ".git/hooks/pre-commit"].map((name) =>
        call("create", { path: `${folder}/${name}`, file_text: "x" }),
      ),
      bash("sh test.sh; cat ../outside.txt"),
    ]
    const fix = call("edit", { path: join(folder, "answer.txt"), old_str: "wrong", new_str: "right" })
    model.play([...escapes, call("grep", { pattern: "OUTSIDE" }), fix, bash("sh test.sh"), "Fixed."])

    const output = await run(process.execPath, ["fix-tests.ts", folder, "sh test.sh"], {
      cwd: project,
      env: environment(),
    })
    expect(output).toMatch(/\nFixed.\nChanged: answer.txt\n?$/)
    expect(toolResultsIn(model.requests.at(-1))).toEqual([
      ...escapes.map(() => expect.stringContaining("does not allow")),
      "No matches found.",
      expect.stringContaining("updated"),
      expect.stringContaining("exit code 0"),
    ])
    expect([readFileSync(outside, "utf8"), existsSync(join(home, "made.txt"))]).toEqual(["OUTSIDE", false])
    expect(readFileSync(join(project, "fix-tests.ts"), "utf8").split("\n").length).toBeLessThan(60)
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

  it("the support backend's page streams a reply through a reload, shows an approval after a restart, and keeps users apart", async () => {
    const [folder, lines] = [join(home, "support"), []]
    const start = async (token) => {
      const given = { example: join(project, "support"), home: folder, model, token }
      const server = await startSupport({ ...given, onLine: (line) => lines.push(line) })
      onTestFinished(() => void server.child.kill("SIGKILL"))
      return server
    }
    const [ann, bob] = [await openPage(), await openPage()]
    const shown = (page) => page.locator("main p").allTextContents()
    const shows = (page, ...texts) => expect.poll(() => shown(page), { timeout: 60_000 }).toEqual(texts)
    const say = async (page, text) => {
      await page.getByLabel("Message").fill(text)
      await page.getByRole("button", { name: "Send" }).click()
    }

    const [first, reloaded, before] = [await start("first"), Promise.withResolvers(), model.requests.length]
    const slow = { text: ["One ", "moment."], beforeDelta: async (index) => index > 0 && reloaded.promise }
    const refund = (amount) => call("refund", { amount })
    model.play([slow, refund(20), "Paid.", refund(250), "Paid too."])
    await Promise.all([ann.goto(first.links.ann), bob.goto(first.links.bob)])
    await say(ann, "ANN-WORD")
    await shows(ann, "ANN-WORD", "One ")
    await ann.reload()
    await shows(ann, "ANN-WORD", "One ")
    reloaded.resolve()
    await shows(ann, "ANN-WORD", "One moment.")

    const bobs = ["BOB-WORD", "Refunded 20.", "Paid."]
    await say(bob, bobs[0])
    await shows(bob, ...bobs)
    const [anns, card] = [["ANN-WORD", "One moment.", "Refund 250."], 'refund {"amount":250} ApproveDeny']
    await say(ann, anns[2])
    await shows(ann, ...anns, card)
    first.child.kill("SIGTERM")
    await first.exited

    // Each user now has another token and another session.
    const second = await start("second")
    await Promise.all([ann.goto(second.links.ann), bob.goto(second.links.bob)])
    await Promise.all([shows(ann, ...anns, card), shows(bob, ...bobs)])
    await ann.getByRole("button", { name: "Approve" }).click()
    await shows(ann, ...anns, "Refunded 250.", "Paid too.")
    expect(lines.join().match(/Refunded \d+ to \w+/g)).toEqual(["Refunded 20 to bob", "Refunded 250 to ann"])
    expect(model.requests.slice(before).map(({ headers }) => headers.authorization.slice(7))).toEqual([
      "first-ann",
      "first-bob",
      "first-bob",
      "first-ann",
      "second-ann",
    ])

    await ann.getByRole("button", { name: "Erase my chats" }).click()
    await shows(ann)
    expect([filesHolding(folder, "ANN-WORD"), filesHolding(folder, "BOB-WORD").length]).toEqual([[], 1])
    await bob.goto("about:blank")
    await bob.goto(second.links.bob.replace(/#.*/, new URL(first.links.bob).hash))
    await shows(bob, "Sign in.")
    second.child.kill("SIGTERM")
    expect([await second.exited, runtimesUnder(folder)]).toEqual([[stoppedBySignal, null], []])
  })

  it("one command starts the support backend with a model that bills, and Ctrl-C stops it", async () => {
    const { child, printed, exited } = launch(join(root, "scripts/supportDemo.js"), join(project, "support"))
    const [, link] = /bob: (.*)/.exec(await printed("bob: "))
    const page = await openPage()
    await page.goto(link)
    await page.getByLabel("Message").fill("Please refund 20")
    await page.keyboard.press("Enter")
    await page.getByText("Is there anything else?").waitFor()
    child.kill("SIGINT")
    expect(await exited).toEqual([0, null])
    expect(await printed("Refunded 20 to bob")).not.toMatch(/WARN(?!.*No healthy runners)|ERROR/)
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
