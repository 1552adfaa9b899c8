// The same coding jobs on the bare SDK and on the library. Each difference is named in its job, and in docs/library/agent.md.
import { describe, expect, it } from "@effect/vitest"
import { CopilotClient } from "@github/copilot-sdk"
import * as Effect from "effect/Effect"
import { readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { attempt } from "../../src/index.ts"
import { pricedModels, sumOf } from "../support/account.js"
import { bash, git, makeCheckout, processesIn, untilFile } from "../support/checkout.js"
import { call, conversationIn } from "../support/script.js"
import { root, until } from "../support/system.js"
import { makeWorld } from "./world.js"

const files = {
  "AGENTS.md": "Run the tests with sh test.sh.\n",
  ".gitignore": "go\npid\n",
  "sum.sh": "echo $(($1 - $2))\n",
  "test.sh": '[ "$(sh sum.sh 1 2)" = 3 ] && echo PASS || { echo FAIL; exit 1; }\n',
  "skills/style/SKILL.md": "---\nname: style\ndescription: Our style.\n---\nUse no tabs.",
}
const patch = "*** Begin Patch\n*** Update File: sum.sh\n@@\n-echo $(($1 - $2))\n+echo $(($1 + $2))\n*** End Patch\n"
const fix = (folder) => call("edit", { path: join(folder, "sum.sh"), old_str: "-", new_str: "+" })
const server = {
  command: "sh",
  args: ["-c", `echo $$ > pid; exec ${process.execPath} ${root}/test/host/mcp-server.js`],
}
const checker = { description: "Checks a fix.", instructions: "Run the tests, and report.", tools: ["bash"] }
const asksToStop = "\nThe turn waits for this command, so stop it if it does not end by itself."
const willBeStopped = "\nWhat this leaves running is stopped once you have answered."

/** `script` has a step for each model call, which may be a function of the request. `adds` is what only we tell the model. */
const jobs = {
  "fix a failing test": {
    script: (folder) => [
      bash("sh test.sh"),
      call("view", { path: join(folder, "sum.sh") }),
      fix(folder),
      bash("sh test.sh"),
      "Fixed.",
    ],
    result: { changedFiles: ["sum.sh"] },
  },
  "search, and make and delete files": {
    model: "claude-opus-4.6",
    script: (folder) => [
      call("grep", { pattern: "PASS" }),
      call("glob", { pattern: "*.md" }),
      call("create", { path: join(folder, "new.txt"), file_text: "new" }),
      bash("git rm -q test.sh; echo more >> sum.sh; touch go"),
      "Done.",
    ],
    result: { changedFiles: ["new.txt", "sum.sh", "test.sh"] },
  },
  "patch a file as GPT does, and go on in a second turn": {
    model: "gpt-5.4",
    prompts: ["Fix it.", "Test it."],
    script: () => [call("apply_patch", patch), "Patched.", bash("sh test.sh"), "It passes."],
    says: "PASS",
  },
  "wait for a test run": {
    script: (folder) => [
      bash(`${untilFile("go")}; sh test.sh`, { mode: "async" }),
      { text: "I will wait.", afterReply: () => writeFileSync(join(folder, "go"), "") },
      "It fails.",
    ],
    adds: asksToStop,
    says: "FAIL",
    result: { text: "It fails." },
  },
  "read a large output": {
    script: () => [
      bash("seq -f 'line %g' 5000"),
      ({ last }) => bash(`tail -1 ${/Saved to: (\S+)/.exec(last)[1]}`),
      "Done.",
    ],
    says: "line 5000",
  },
  "use a variable": {
    env: { DATABASE_URL: "postgres://localhost/test" },
    script: () => [bash("echo $DATABASE_URL"), "Done."],
    says: "postgres://localhost/test",
  },
  "hand a task to a sub-agent": {
    ours: { subAgents: { checker } },
    bare: () => ({ customAgents: [{ ...checker, name: "checker", prompt: checker.instructions }] }),
    script: () => [
      call("task", { agent_type: "checker", name: "c", description: "c", prompt: "Check." }),
      bash("sh test.sh"),
      "It fails.",
      "Not yet.",
    ],
  },
  "follow a skill over two turns": {
    ours: { skillDirectories: ["skills"] },
    bare: (folder) => ({ skillDirectories: [join(folder, "skills")] }),
    prompts: ["Learn our style.", "What is it?"],
    script: () => [call("skill", { skill: "style" }), "Learnt.", "No tabs."],
    says: "Use no tabs.",
  },
  "be refused a command": {
    policy: () => ({ kind: "reject", feedback: "Not now." }),
    script: () => [bash("rm sum.sh"), "I may not."],
    says: "Not now.",
  },
  "start a detached server": {
    script: () => [bash("exec sleep 301", { mode: "async", detach: true }), "Started."],
    adds: willBeStopped,
    bareLeaves: "sleep 301",
    result: { stoppedCommands: ["exec sleep 301"] },
  },
  "leave a daemon behind": {
    script: () => [bash(`(setsid sh -c 'touch go; exec sleep 302' >/dev/null 2>&1 &); ${untilFile("go")}`), "Started."],
    adds: willBeStopped,
    bareLeaves: "sleep 302",
    result: { stoppedCommands: ["sleep 302"] },
  },
  "lose an MCP server between two turns": {
    ours: { mcpServers: { loud: server } },
    bare: (workingDirectory) => ({ mcpServers: { loud: { ...server, tools: ["*"], workingDirectory } } }),
    prompts: ["Shout.", "Again."],
    script: (folder) => [
      call("loud-shout", { text: "one" }),
      async () => {
        const pid = Number(readFileSync(join(folder, "pid"), "utf8"))
        process.kill(pid, "SIGKILL")
        await until(() => !processesIn(folder).some((each) => each.pid === pid))
        return "Done."
      },
      call("loud-shout", { text: "two" }),
      "Done.",
    ],
    instead: ["TWO", "MCP server 'loud': MCP request failed: Transport closed"],
  },
}

const onBareSdk = async ({ home, options }, folder, { model, prompts, policy, env, bare, script }) => {
  const client = new CopilotClient({
    baseDirectory: join(home, "bare"),
    gitHubToken: "made-up",
    env: { ...options.environment, ...env },
  })
  const session = await client.createSession({
    model,
    streaming: true,
    workingDirectory: folder,
    disabledMcpServers: ["github-mcp-server"],
    onPermissionRequest: policy,
    ...bare?.(folder),
  })
  session.on("assistant.idle", () => script.idle())
  let reply
  for (const prompt of prompts) reply = await session.sendAndWait({ prompt })
  await client.stop()
  return { text: reply.data.content }
}

const onLibrary = ({ app }, workingDirectory, { model, prompts, policy: permissionPolicy, env, ours, script }) => {
  const onEvent = ({ reply }) => Effect.sync(() => reply?.text && script.idle())
  const agent = { builtinTools: ["*"], repositoryInstructions: true, model, workingDirectory, env, permissionPolicy }
  const turns = Effect.forEach(prompts, (prompt) => attempt({ ...agent, ...ours, conversation: "c", prompt, onEvent }))
  return Effect.runPromise(app(turns)).then((results) => results.at(-1))
}

/** Without what differs from run to run. */
const steady = (text) =>
  text
    .replace(/<current_datetime>.*\n\n/g, "")
    .replace(/\S*copilot-tool-output\S*/g, "FILE")
    .replace(/shellId: \d+/g, "shellId")

const run = async (side, world, given) => {
  const [{ model }, folder] = [world, join(world.home, "checkout")]
  rmSync(folder, { recursive: true, force: true })
  makeCheckout(folder, files)
  const steps = given.script(folder)
  let last
  model.requests.length = 0
  model.moveClock(48 * 60)
  model.bill({ unit: "credits", allowed: Infinity })
  model.play((request) => (typeof (last = steps.shift()) === "function" ? last(request) : last))
  const script = { idle: () => last.afterReply?.() }
  const result = await side(world, folder, {
    model: "thrifty",
    prompts: ["Go."],
    policy: () => ({ kind: "approve-once" }),
    ...given,
    script,
  })
  const left = processesIn(folder)
  for (const { pid } of left) process.kill(pid, "SIGKILL")
  git(folder, "add", "--all")
  return {
    result,
    unplayed: steps.length,
    requests: [...model.requests],
    sent: model.requests.map((request) => steady(conversationIn(request))),
    diff: git(folder, "diff", "--cached"),
    left: left.map(({ command }) => command),
    credits: sumOf(model.bills),
  }
}

const environmentIn = ({ system }) => /<environment_context>\n([^]*)<\/environment_context>/.exec(system)[1].trim()

describe("against the bare SDK, the library sends, changes, leaves and costs no more when it is to", () => {
  it.live.each(Object.keys(jobs))("%s", (name) =>
    Effect.gen(function* () {
      const [job, world] = [jobs[name], yield* makeWorld([], {}, pricedModels)]
      const bare = yield* Effect.promise(() => run(onBareSdk, world, job))
      const ours = yield* Effect.promise(() => run(onLibrary, world, job))
      const [our, their] = job.instead ?? [job.adds, ""]

      expect([bare.unplayed, ours.unplayed]).toEqual([0, 0])
      expect(ours.sent.map((text) => (our ? text.replace(our, their) : text))).toEqual(bare.sent)
      for (const text of [our, job.says].filter(Boolean)) expect(ours.sent.at(-1)).toContain(text)
      const [first, theirFirst] = [ours.requests[0], bare.requests[0]]
      expect(environmentIn(first)).toBe(`${environmentIn(theirFirst)}\n* Git branch: trunk`)
      expect(first.system).toContain(files["AGENTS.md"].trim())
      expect(theirFirst.tools.filter((tool) => !first.tools.includes(tool) && tool !== "skill")).toEqual(["sql"])
      const kindsOf = ({ requests }) => requests.at(-1).body.input?.map(({ type, input }) => [type, input])
      expect(kindsOf(ours)).toEqual(kindsOf(bare))

      expect(ours.diff).toBe(bare.diff)
      expect(ours.result).toMatchObject({ text: bare.result.text, ...job.result })
      expect(ours.result.changedFiles).toEqual(job.result?.changedFiles)
      expect(ours.left).toEqual([])
      if (job.bareLeaves) expect(bare.left).toContain(job.bareLeaves)
      expect(ours.credits).toBeGreaterThan(0)
      expect(ours.credits).toBeLessThanOrEqual(bare.credits)
    }),
  )
})
