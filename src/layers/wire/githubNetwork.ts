import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Result from "effect/Result"
import { readdirSync, readFileSync } from "node:fs"
import * as Http from "node:http"
import * as Https from "node:https"
import { delimiter, join } from "node:path"
import { createSecureContext, getCACertificates } from "node:tls"
import type { Environment } from "../../domain/account/Identity.ts"
import { proxyFor } from "../../domain/account/proxy.ts"
import { proxyLoginFix, Unreachable } from "../../domain/failure/network.ts"
import type { Outbound } from "./httpClientFrom.ts"
import { nodeFetch } from "./nodeFetch.ts"

export type GitHubFetch = (url: URL, request: Outbound) => Promise<Response>

const read = Option.liftThrowable((file: string) => readFileSync(file, "utf8"))
const list = Option.liftThrowable((folder: string) => readdirSync(folder).map((name) => join(folder, name)))

const caFiles = ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"]

/** The runtime trusts the system's CAs, which Node does not by default, and its settings need not be our process's. */
const trustOf = (environment: Environment) => {
  const folders = environment["SSL_CERT_DIR"]?.split(delimiter) ?? []
  const files = [
    ...caFiles.flatMap((name) => environment[name]?.trim() || []),
    ...folders.flatMap((folder) => Option.getOrElse(list(folder), () => [])),
  ]
  const own = files.flatMap((file) => Option.toArray(read(file)))
  return createSecureContext({ ca: [...new Set([...getCACertificates(), ...getCACertificates("system"), ...own])] })
}

const withUnreadFile = (error: unknown, environment: Environment) => {
  const name = caFiles.find(
    (each) => environment[each] && !Option.getOrUndefined(read(environment[each].trim()))?.includes("BEGIN"),
  )
  return name && error instanceof Unreachable && error.message.includes("not trusted")
    ? new Unreachable(error.message, { advice: `${name} does not name a readable PEM file. Correct it, and restart.` })
    : error
}

/** Reaches GitHub as a runtime with this environment would: through its proxy, and trusting its CAs. */
export const githubFetch = Effect.fnUntraced(function* (environment: Environment) {
  const agents = yield* Effect.acquireRelease(
    Effect.sync(() => new Map<string, Http.Agent>()),
    (all) => Effect.sync(() => all.forEach((agent) => agent.destroy())),
  )

  const agentFor = ({ protocol }: URL, proxy: string | undefined) => {
    const options = { keepAlive: true, ...(proxy && { proxyEnv: { HTTP_PROXY: proxy, HTTPS_PROXY: proxy } }) }
    const agent =
      agents.get(protocol + proxy) ??
      (protocol === "https:"
        ? new Https.Agent({ ...options, secureContext: trustOf(environment) })
        : new Http.Agent(options))
    agents.set(protocol + proxy, agent)
    return agent
  }

  const fetch: GitHubFetch = async (url, request) => {
    const proxy = Result.getOrThrowWith(
      proxyFor(url, environment),
      (why) => new Unreachable(why, { advice: proxyLoginFix }),
    )
    return nodeFetch(url, request, agentFor(url, proxy?.href), proxy?.host).catch((error: unknown) => {
      throw withUnreadFile(error, environment)
    })
  }
  return fetch
})
