// Starts examples/support: bundles its page, and runs its server on SQLite with a scripted model.
import { spawn } from "node:child_process"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { cpSync } from "node:fs"
import { join } from "node:path"
import { createInterface } from "node:readline"
import { build } from "tsdown"
import { freePort } from "../test/support/system.js"

/** Gives each user's link once the server listens. The chats are in `home`, and the sessions are new at each start. */
export const startSupport = async ({ example, home, model, token = "made-up", onLine }) => {
  const [page, port] = [join(home, "page"), await freePort()]
  const bundle = { entry: join(example, "page.ts"), outDir: page, platform: "browser", fixedExtension: false }
  await build({
    ...bundle,
    config: false,
    dts: false,
    logLevel: "warn",
    deps: { alwaysBundle: [/./], onlyBundle: false },
  })
  cpSync(join(example, "index.html"), join(page, "index.html"))

  const env = { PATH: process.env.PATH, HOME: home, PORT: port, PAGE: page, ...model.environment }
  const links = {}
  for (const user of ["ann", "bob"]) {
    Object.assign(env, { [`SESSION_${user}`]: randomUUID(), [`TOKEN_${user}`]: `${token}-${user}` })
    links[user] = `http://127.0.0.1:${port}/#${env[`SESSION_${user}`]}`
  }
  const stdio = ["ignore", "pipe", "inherit"]
  const child = spawn(process.execPath, [join(example, "server.ts")], { cwd: home, env, stdio })
  const [exited, listening] = [once(child, "exit"), Promise.withResolvers()]
  createInterface(child.stdout).on("line", (line) => (line.includes("Listening") ? listening.resolve() : onLine(line)))
  if (await Promise.race([listening.promise, exited])) throw new Error("The server did not start.")
  return { links, child, exited }
}
