import { spawn } from "node:child_process"
import { once } from "node:events"
import { cpSync, existsSync, globSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest"
import { startModelServer } from "../../src/testing/modelServer.ts"
import { packWhole, run, snapshotRepository } from "../support/package.js"
import { call, conversationIn } from "../support/script.js"
import { freePort, root, runtimesUnder, scratch, until } from "../support/system.js"

const home = scratch("library")
const [, example] = /```ts\n([^]*?)```/.exec(readFileSync(join(root, "README.md"), "utf8"))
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
  await run("npm", ["install", "--offline", "--no-audit", await source(), "effect@3"], { cwd: project })

  expect(existsSync(join(project, "node_modules/openclaw"))).toBe(false)
  expect(globSync("**/node_modules/effect/package.json", { cwd: project })).toHaveLength(1)
  expect(await typeCheck(project, "main.ts")).toBe("")
  model.play([call("weather", { city: "Oslo" }), "Take an umbrella."])
  expect(await run(process.execPath, ["main.ts"], { cwd: project, env: environment() })).toBe("Take an umbrella.\n")
  expect(model.requests.at(-1).last).toBe("Rain in Oslo")
})

it("npm refuses to install the package beside Effect 4", async () => {
  const project = join(home, "newer")
  mkdirSync(project)
  writeFileSync(join(project, "package.json"), "{}")
  const tarball = packWhole(home)
  // Only the lockfile is written, because npm's cache has Effect 4's manifest and not its files.
  const add = (...names) =>
    run("npm", ["install", "--offline", "--no-audit", "--package-lock-only", ...names], { cwd: project })
  const refusal = /error code ERESOLVE[^]*peer effect@"\^3/

  await expect(add(tarball, "effect@4")).rejects.toThrow(refusal)
  await add("effect@4")
  await expect(add(tarball)).rejects.toThrow(refusal)
})

describe("in that project", () => {
  const project = join(home, "tarball")
  beforeAll(() => cpSync(join(root, "examples"), project, { recursive: true }))

  const launch = (file, env) => {
    const child = spawn(process.execPath, [file], { cwd: project, env: { ...environment(), ...env } })
    let output = ""
    child.stdout.on("data", (chunk) => (output += chunk))
    onTestFinished(() => void child.kill("SIGKILL"))
    const exited = once(child, "exit")
    return { child, exited, printed: (text) => until(() => output.includes(text)) }
  }

  it("a missing service, a wrong tool argument and an unhandled error do not compile, and the examples and released programs do", async () => {
    for (const name of ["types.ts", "services.ts"]) cpSync(join(import.meta.dirname, name), join(project, name))
    cpSync(join(root, "node_modules/@effect/ai"), join(project, "node_modules/@effect/ai"), { recursive: true })
    expect(await typeCheck(project, "types.ts", "services.ts", "chat.ts", "server.ts")).toBe("")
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

  it("the HTTP service streams each user's turn on one runtime, and aborts on a disconnect", async () => {
    const port = await freePort()
    const { child, printed, exited } = launch("server.ts", { PORT: port })
    await printed("Listening")
    const post = (token) =>
      fetch(`http://127.0.0.1:${port}/chat`, {
        method: "POST",
        body: "hi",
        headers: { authorization: `Bearer ${token}` },
      })

    model.play(["Hello.", { text: "Half", ending: "hang" }])
    expect(await (await post("alice")).text()).toMatch(/"TextDelta","delta":"Hello."[^]*"Finished"/)
    await (await post("bob")).body.cancel()
    await until(() => model.requests.at(-1).signal.aborted)
    expect(model.requests.slice(-2).map(({ headers }) => headers.authorization)).toEqual(["Bearer alice", "Bearer bob"])
    expect(runtimesUnder(home)).toHaveLength(1)

    child.kill("SIGTERM")
    expect(await exited).toEqual([0, null])
  })

  it("the SDK is looked for in OpenClaw's folder too, and a missing one is looked for again", async () => {
    const github = join(project, "node_modules/@github")
    const fallback = join(home, ".openclaw/npm-runtime/copilot")
    const program = `
      import { Effect } from "effect"
      import { symlinkSync } from "node:fs"
      import { attempt, layer } from "openclaw-copilot-effect"
      const say = attempt({ prompt: "hi" }).pipe(Effect.match({ onSuccess: ({ text }) => text, onFailure: ({ code, missing }) => code + " " + missing }), Effect.tap(console.log))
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
