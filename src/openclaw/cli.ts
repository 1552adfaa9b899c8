import { messageOf } from "../domain/failure/messageOf.ts"
import { type Check, fail } from "./doctor/Check.ts"
import { hostChecks, runChecks } from "./doctor/checks.ts"
import type { Engine } from "./engine.ts"
import { agents, gaps } from "./host/openclaw.ts"
import type { OpenClawConfig, OpenClawPluginApi } from "./host/types.ts"

type Program = Parameters<Parameters<OpenClawPluginApi["registerCli"]>[0]>[0]["program"]

interface Options {
  readonly agent?: string
  readonly json?: boolean
}

const lineOf = ({ ok, name, detail, fix }: Check) =>
  `${ok ? "ok  " : "FAIL"} ${name}: ${detail}${fix ? `\n     Fix: ${fix}` : ""}`

/** The agent that was named, or else the main one. `unknown` says what is wrong with the name. */
const agentOf = (config: OpenClawConfig, typed: string | undefined) => {
  const known = agents.ids(config)
  const agentId = typed?.trim().toLowerCase() ?? known.find((id) => id === "main") ?? known[0] ?? "main"
  const unknown = fail("agent", `there is no agent ${JSON.stringify(agentId)}`, `Pass one of: ${known.join(", ")}.`)
  return { agentId, known, unknown: known.includes(agentId) ? undefined : unknown }
}

/** Runs `use` on an engine of its own, and stops that engine's runtimes before the command prints. */
const withEngine = async <A>(config: OpenClawConfig, use: (engine: Engine) => Promise<A>) => {
  const { startEngine } = await import("./engine.ts")
  const engine = startEngine(config.plugins?.entries?.["copilot"]?.config, (run) => run())
  return use(engine).finally(engine.stop)
}

type DoctorOptions = Options & { readonly live?: boolean; readonly turn?: boolean }

const checkAgent = async (config: OpenClawConfig, rootDir: string | undefined, options: DoctorOptions) => {
  const { agent, live, turn = false } = options
  const { agentId, unknown } = agentOf(config, agent)
  const checks = unknown ? [unknown] : await runChecks(config, agentId, rootDir)
  const canAsk = !unknown && checks.every(({ name, ok }) => ok || name !== "config")
  if ((live || turn) && canAsk)
    checks.push(...(await withEngine(config, (engine) => engine.checkLive({ config, agentId, turn }))))
  return { agentId, checks }
}

const doctor = async (config: OpenClawConfig, rootDir: string | undefined, options: DoctorOptions) => {
  // The other checks may need the very thing that such a host lacks.
  const canCheck = gaps.every(({ refuses }) => refuses !== "all")
  const ofAgent = canCheck ? await checkAgent(config, rootDir, options) : undefined
  const checks = [...hostChecks(), ...(ofAgent?.checks ?? [])]
  const ok = checks.every((check) => check.ok)
  const report = options.json
    ? JSON.stringify({ ok, agent: ofAgent?.agentId, checks }, null, 2)
    : checks.map(lineOf).join("\n")
  process.stdout.write(`${report}\n`)
  if (!ok) process.exitCode = 1
}

const usage = async (config: OpenClawConfig, { agent, json = false }: Options) => {
  try {
    const { agentId, known, unknown } = agentOf(config, agent)
    const agentIds = agent === undefined ? known : [agentId]
    if (unknown) throw new Error(lineOf(unknown))
    process.stdout.write(`${await withEngine(config, (engine) => engine.usage({ config, agentId, agentIds, json }))}\n`)
  } catch (error) {
    process.stderr.write(`${messageOf(error)}\n`)
    process.exitCode = 1
  }
}

export const addCommands = (program: Program, config: OpenClawConfig, rootDir: string | undefined): void => {
  const copilot = program.command("copilot").description("Check the Copilot agent runtime, and see what it costs")
  copilot
    .command("doctor")
    .description("Check the SDK, the runtime, the home, the credential and the model routes")
    .option("--agent <id>", "the agent to check")
    .option("--live", "also ask GitHub about the token, the plan, the quota and each routed model")
    .option("--turn", "as --live, and run a short turn with a tool call and a rebuild, which GitHub bills")
    .option("--json", "print JSON")
    .action((options: Options) => doctor(config, rootDir, options))
  copilot
    .command("usage")
    .description("Show this billing period by kind of turn, model and day")
    .option("--agent <id>", "count this agent alone")
    .option("--json", "print JSON")
    .action((options: Options) => usage(config, options))
}
