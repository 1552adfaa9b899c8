import { execFile, spawn } from "node:child_process"
import { once } from "node:events"
import { existsSync, mkdirSync, openSync, readFileSync, writeFileSync } from "node:fs"
import { homedir } from "node:os"
import { dirname, join } from "node:path"
import { promisify } from "node:util"
import { root, until } from "./system.js"

const cli = join(root, "node_modules/openclaw/openclaw.mjs")
export const gatewayToken = "made-up-gateway-token"

/** A real OpenClaw in the scratch folder `home`, kept on loopback. `modelUrl` stands in for every outside service. */
export const openclawAt = ({ home, port, modelUrl, env: extraEnv = {}, preloads = [] }) => {
  const state = join(home, "state")
  const workspace = join(home, "workspace")
  const configPath = join(state, "openclaw.json")
  const logPath = join(home, "gateway.log")
  for (const directory of [state, workspace, join(home, "tmp")]) mkdirSync(directory, { recursive: true })

  const env = {
    PATH: `${dirname(process.execPath)}:${process.env.PATH}`,
    HOME: home,
    TMPDIR: join(home, "tmp"),
    NO_COLOR: "1",
    NODE_OPTIONS: ["loopback-only.cjs", ...preloads]
      .map((name) => `--require ${JSON.stringify(join(import.meta.dirname, name))}`)
      .join(" "),
    NODE_COMPILE_CACHE: join(root, ".cache/compile"),
    OPENCLAW_STATE_DIR: state,
    // Both keep OpenClaw in the process that we started, so that a signal reaches it.
    OPENCLAW_NO_RESPAWN: "1",
    OPENCLAW_PACKAGED_COMPILE_CACHE_RESPAWNED: "1",
    OPENCLAW_CLAWHUB_URL: modelUrl,
    COPILOT_API_URL: modelUrl,
    COPILOT_DEBUG_GITHUB_API_URL: modelUrl,
    // Set-up has put the plugin's dependencies into npm's cache.
    npm_config_cache: process.env.npm_config_cache ?? join(homedir(), ".npm"),
    npm_config_offline: "true",
    ...extraEnv,
  }

  const run = (args, { input = "", env: more } = {}) =>
    new Promise((resolve) => {
      const child = execFile(
        process.execPath,
        [cli, ...args],
        { env: { ...env, ...more }, cwd: home },
        (error, stdout, stderr) => resolve({ code: error?.code ?? 0, stdout, output: stdout + stderr }),
      )
      child.stdin.end(input)
    })

  const must = async (args, options) => {
    const result = await run(args, options)
    if (result.code !== 0) throw new Error(`openclaw ${args.join(" ")} failed:\n${result.output}`)
    return result
  }

  const log = () => (existsSync(logPath) ? readFileSync(logPath, "utf8") : "")
  const readConfig = () => JSON.parse(readFileSync(configPath, "utf8"))
  const writeConfig = (config) => writeFileSync(configPath, JSON.stringify(config, null, 2))

  return {
    home,
    state,
    workspace,
    run,
    must,
    cli,
    env,
    readConfig,
    writeConfig,
    log,
    /** For `onTestFailed`: the log goes with the scratch home, so its end is added to the test's error. */
    explain: ({ task }) => {
      const lines = log().split("\n").slice(-30)
      task.result.errors[0].message += `\nThe gateway's log ends:\n${lines.map((line) => line.slice(0, 200)).join("\n")}`
    },
    install: (source) => must(["plugins", "install", source, "--force", "--accept-capabilities"]),

    /** Stores an agent's Copilot auth profile, as signing in would. */
    storeProfile: (agent, token) => {
      const program = `(await import("openclaw/plugin-sdk/provider-auth")).upsertAuthProfile(JSON.parse(process.argv[1])); process.exit()`
      const profile = JSON.stringify({
        profileId: `github-copilot:${agent}`,
        credential: { type: "token", provider: "github-copilot", ...token },
        agentDir: join(state, "agents", agent, "agent"),
      })
      return promisify(execFile)(process.execPath, ["--input-type=module", "--eval", program, profile], {
        env,
        cwd: root,
      })
    },

    configure: ({ agents = {}, models = {}, logging = {}, ...rest }) =>
      writeConfig({
        // OpenClaw takes a config that has lost its `meta` for damaged, and restores the one before.
        meta: existsSync(configPath) ? readConfig().meta : undefined,
        gateway: {
          mode: "local",
          port,
          bind: "loopback",
          auth: { mode: "token", token: gatewayToken },
          http: { endpoints: { chatCompletions: { enabled: true } } },
        },
        update: { checkOnStart: false },
        discovery: { mdns: { mode: "off" } },
        logging: { file: join(home, "openclaw.log"), ...logging },
        models: { catalogRefresh: { enabled: false }, ...models },
        agents: {
          ...agents,
          defaults: { workspace, skipBootstrap: true, heartbeat: { every: "0m" }, ...agents.defaults },
        },
        ...rest,
      }),

    start: async () => {
      const output = openSync(logPath, "a")
      const child = spawn(process.execPath, [cli, "gateway", "run"], {
        env,
        cwd: home,
        stdio: ["ignore", output, output],
      })
      const exited = once(child, "exit")
      const stop = async (signal = "SIGTERM") => {
        child.kill(signal)
        // A gateway waits minutes for a turn that a failed test left running.
        const impatience = setTimeout(() => child.kill("SIGKILL"), 30_000)
        await exited
        clearTimeout(impatience)
      }
      const ready = async () => {
        if (child.exitCode !== null) throw new Error(`The gateway exited:\n${log()}`)
        return fetch(`http://127.0.0.1:${port}/readyz`).then(
          (response) => response.ok,
          () => false,
        )
      }
      await until(ready, 300_000).catch(async (error) => {
        await stop("SIGKILL")
        throw error
      })
      return { pid: child.pid, stop }
    },
  }
}
