import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"

/** Leaves in `home` what the Copilot CLI's login does on a machine with no keychain. */
export const logIn = (home, token) => {
  const user = { host: "https://github.com", login: "scripted" }
  mkdirSync(home, { recursive: true })
  const config = {
    lastLoggedInUser: user,
    loggedInUsers: [user],
    copilotTokens: { [`${user.host}:${user.login}`]: token },
  }
  writeFileSync(join(home, "config.json"), JSON.stringify(config))
}
