import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import { spawn } from "node:child_process"
import { once } from "node:events"
import { globSync } from "node:fs"
import { join } from "node:path"
import { freePort, root } from "../support/system.js"

/** A runtime server in a world, for the scope. */
export const startServer = Effect.fnUntraced(function* ({ home, model }) {
  const port = yield* Effect.promise(freePort)
  const [binary] = globSync(join(root, "node_modules/@github/copilot-sdk-*/prebuilds/*/copilot-runtime"))
  const env = {
    HOME: home,
    COPILOT_HOME: join(home, `server-${port}`),
    COPILOT_CONNECTION_TOKEN: "made-up",
    ...model.environment,
  }
  const child = spawn(binary, ["--headless", "--no-auto-update", "--no-auto-login", "--port", String(port)], { env })
  const exited = once(child, "exit")
  const kill = Effect.promise(() => (child.kill("SIGKILL"), exited))
  yield* Effect.addFinalizer(() => kill)
  yield* Effect.promise(() => once(child.stdout, "data"))
  return {
    port,
    pid: child.pid,
    url: `127.0.0.1:${port}`,
    connectionToken: Redacted.make("made-up"),
    kill,
    sessions: () => globSync(join(env.COPILOT_HOME, "session-state/*/events.jsonl")),
  }
})
