import { type Environment, hostInEnvironment, isCopilotHost, normalizeHost } from "../../domain/account/Identity.ts"
import type { GitHubFetch } from "../wire/githubNetwork.ts"

interface Lookup {
  readonly token: string
  /** The host of a login. A token has none, and goes to the one that the environment names. */
  readonly host: string | undefined
  /** The runtime's, so that this request goes where its own would. */
  readonly environment: Environment
  readonly signal: AbortSignal
}

const apiOf = ({ host: ofLogin, environment }: Lookup) => {
  const host = (ofLogin ? normalizeHost(ofLogin) : hostInEnvironment(environment)) ?? "github.com"
  if (!isCopilotHost(host)) throw new Error(`${host} is not one of GitHub's hosts for Copilot.`)
  return environment["COPILOT_DEBUG_GITHUB_API_URL"]?.replace(/\/+$/, "") || `https://api.${host}`
}

/** GitHub's whole answer about a user. A runtime asks only once in its life, and drops what a seat has used. */
export const fetchUser = async (fetch: GitHubFetch, lookup: Lookup): Promise<unknown> => {
  const { token, signal } = lookup
  const url = new URL(`${apiOf(lookup)}/copilot_internal/user`)
  const headers = {
    authorization: `Bearer ${token}`,
    accept: "application/json",
    "user-agent": "openclaw-copilot-effect",
  }
  const answer = await fetch(url, { method: "GET", headers, body: undefined, signal })
  if (answer.status === 200) return answer.json()
  await answer.body?.cancel()
  throw new Error(`GitHub answered with status ${answer.status}.`)
}
