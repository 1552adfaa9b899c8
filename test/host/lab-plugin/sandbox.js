import { spawnSync } from "node:child_process"
import { registerSandboxBackend } from "openclaw/plugin-sdk/sandbox"

/** A sandbox backend that needs no Docker. It confines nothing: it only lets the host treat a session as sandboxed. */
export const registerSandbox = () =>
  registerSandboxBackend("lab", async ({ scopeKey, workspaceDir }) => ({
    id: "lab",
    runtimeId: scopeKey,
    runtimeLabel: scopeKey,
    workdir: workspaceDir,
    buildExecSpec: async ({ command, workdir = workspaceDir, env }) => ({
      argv: ["/bin/sh", "-c", 'cd "$0" && eval "$1"', workdir, command],
      env: { ...env, IN_LAB_SANDBOX: "yes" },
      stdinMode: "pipe-closed",
    }),
    runShellCommand: async ({ script, args = [], stdin }) => {
      const { stdout, stderr, status } = spawnSync("/bin/sh", ["-c", script, "lab", ...args], {
        input: stdin,
        cwd: workspaceDir,
      })
      return { stdout, stderr, code: status }
    },
  }))
