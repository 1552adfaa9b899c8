import type { OpenClawConfig, OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry"
import { listAgentIds } from "openclaw/plugin-sdk/agent-scope-runtime"
import { type Check, runChecks } from "./checks.ts"

type Program = Parameters<Parameters<OpenClawPluginApi["registerCli"]>[0]>[0]["program"]

const lineOf = ({ ok, name, detail, fix }: Check) =>
  `${ok ? "ok  " : "FAIL"} ${name}: ${detail}${fix ? `\n     Fix: ${fix}` : ""}`

export const addDoctor = (program: Program, config: OpenClawConfig, rootDir: string | undefined): void => {
  program
    .command("copilot")
    .description("Check the Copilot agent runtime")
    .command("doctor")
    .description(
      "Check the SDK, the runtime, the home, the credential and the model routes. Nothing is sent to GitHub.",
    )
    .option("--agent <id>", "the agent to check")
    .option("--json", "print JSON")
    .action(async (options: { agent?: string; json?: boolean }) => {
      const known = listAgentIds(config)
      const agent = options.agent?.trim().toLowerCase() ?? known.find((id) => id === "main") ?? known[0] ?? "main"
      const checks = known.includes(agent)
        ? await runChecks(config, agent, rootDir)
        : [
            {
              name: "agent",
              ok: false,
              detail: `there is no agent ${JSON.stringify(agent)}`,
              fix: `Pass one of: ${known.join(", ")}.`,
            },
          ]
      const ok = checks.every((check) => check.ok)
      process.stdout.write(
        `${options.json ? JSON.stringify({ ok, agent, checks }, null, 2) : checks.map(lineOf).join("\n")}\n`,
      )
      if (!ok) process.exitCode = 1
    })
}
