import * as Http from "node:http"
import * as Https from "node:https"
import { json } from "node:stream/consumers"
import { getCACertificates } from "node:tls"
import { type Environment, hostInEnvironment, isCopilotHost, normalizeHost } from "../../domain/Identity.ts"

interface Lookup {
  readonly token: string
  /** The host of a login. A token has none, and goes to the one that the environment names. */
  readonly host: string | undefined
  /** The runtime's, so that this request goes where its own would, and through the same proxy. */
  readonly environment: Environment
  readonly signal: AbortSignal
}

const apiOf = ({ host: ofLogin, environment }: Lookup) => {
  const host = (ofLogin ? normalizeHost(ofLogin) : hostInEnvironment(environment)) ?? "github.com"
  if (!isCopilotHost(host)) throw new Error(`${host} is not one of GitHub's hosts for Copilot.`)
  return environment["COPILOT_DEBUG_GITHUB_API_URL"]?.replace(/\/+$/, "") || `https://api.${host}`
}

/** GitHub's whole answer about a user. A runtime asks only once in its life, and drops what a seat has used. */
export const fetchUser = async (lookup: Lookup): Promise<unknown> => {
  const { token, environment, signal } = lookup
  const url = new URL(`${apiOf(lookup)}/copilot_internal/user`)
  const { get, Agent } = url.protocol === "http:" ? Http : Https
  const headers = {
    authorization: `Bearer ${token}`,
    accept: "application/json",
    "user-agent": "openclaw-copilot-effect",
  }
  // The runtime trusts the system's CAs, which Node does not by default.
  const agent = new Agent({ proxyEnv: environment, ca: [...getCACertificates(), ...getCACertificates("system")] })
  const answer = await new Promise<Http.IncomingMessage>((resolve, reject) => {
    get(url, { agent, headers, signal }, resolve).on("error", reject)
  })
  if (answer.statusCode === 200) return json(answer)
  answer.destroy()
  throw new Error(`GitHub answered with status ${answer.statusCode}.`)
}
