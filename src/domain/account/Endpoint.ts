import * as Redacted from "effect/Redacted"
import * as Result from "effect/Result"
import { BlockList, isIP } from "node:net"
import { digest } from "../digest.ts"
import type { EndpointApi } from "./endpointApis.ts"

/** The user's own model endpoint (BYOK). */
export interface Endpoint {
  readonly api: EndpointApi
  readonly baseUrl: string
  /** Leave it out for a keyless server. */
  readonly apiKey?: Redacted.Redacted | undefined
  /** Also send the key as a bearer token, on the APIs that have a key header of their own. */
  readonly authHeader?: boolean | undefined
  readonly headers?: Readonly<Record<string, string | Redacted.Redacted>> | undefined
  /** Allow plain HTTP, and local or private addresses. */
  readonly allowPrivateNetwork?: boolean | undefined
  readonly maxPromptTokens?: number | undefined
  readonly maxOutputTokens?: number | undefined
  /** The output limit's name on a completions API. */
  readonly maxTokensField?: "max_tokens" | "max_completion_tokens" | undefined
  readonly vision?: boolean | undefined
  readonly azureApiVersion?: string | undefined
  /** Fields to set in every request body, such as `temperature`. One that is `undefined` is left out. */
  readonly extraBody?: Readonly<Record<string, unknown>> | undefined
}

export type Wire = "completions" | "responses" | "messages"

const wires: Record<EndpointApi, Wire> = {
  "openai-completions": "completions",
  ollama: "completions",
  "openai-responses": "responses",
  "azure-openai-responses": "responses",
  "anthropic-messages": "messages",
}

export const wireOf = ({ api }: Pick<Endpoint, "api">): Wire => wires[api]

/** What the runtime appends to its base URL on each wire. */
export const wirePaths: Record<Wire, string> = {
  completions: "/chat/completions",
  responses: "/responses",
  messages: "/v1/messages",
}

const privateRanges = new BlockList()
for (const range of [
  ..."0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12".split(" "),
  ..."192.0.0.0/24 192.168.0.0/16 198.18.0.0/15 224.0.0.0/3 ::/127 fc00::/7 fe80::/10 ff00::/8".split(" "),
]) {
  const [network = "", prefix] = range.split("/")
  privateRanges.addSubnet(network, Number(prefix), isIP(network) === 6 ? "ipv6" : "ipv4")
}

export const isPrivateAddress = (address: string): boolean =>
  privateRanges.check(address, isIP(address) === 6 ? "ipv6" : "ipv4")

const isPrivateHost = ({ hostname }: URL) =>
  /(^|\.)(localhost|local|internal)\.?$/.test(hostname) || isPrivateAddress(hostname.replace(/^\[|\]$/g, ""))

export const privateNetworkFix =
  "To use a local or plain HTTP server, set allowPrivateNetwork: true (in OpenClaw, request.allowPrivateNetwork on the provider)."

const pathFor = (endpoint: Endpoint, { pathname, hostname }: URL) => {
  const base = pathname.replace(/\/+$/, "")
  const unversioned = base.replace(/\/v1$/i, "")
  if (endpoint.api === "anthropic-messages") return unversioned + wirePaths.messages
  if (endpoint.api === "ollama") return `${unversioned}/v1${wirePaths.completions}`
  const azureRoot = /\.(openai|cognitiveservices)\.azure\.com$/.test(hostname) && (base === "" || base === "/openai")
  return (azureRoot ? "/openai/v1" : base) + wirePaths[wireOf(endpoint)]
}

/** The one URL that a session on this endpoint may reach, or why there is none. */
export const targetOf = (endpoint: Endpoint): Result.Result<URL, string> => {
  const url = URL.parse(endpoint.baseUrl.trim())
  if (!url || !/^https?:$/.test(url.protocol))
    return Result.fail("Its baseUrl is not a URL. Write it as https://host/path.")
  if (url.username || url.password) return Result.fail("Its baseUrl holds a login. Move that to apiKey or headers.")
  if (!endpoint.allowPrivateNetwork && (url.protocol !== "https:" || isPrivateHost(url))) {
    return Result.fail(`${url.origin} is not public HTTPS. ${privateNetworkFix}`)
  }
  url.pathname = pathFor(endpoint, url)
  if (endpoint.api === "azure-openai-responses" && !url.searchParams.has("api-version")) {
    url.searchParams.set("api-version", endpoint.azureApiVersion ?? "preview")
  }
  return Result.succeed(url)
}

const reveal = (value: string | Redacted.Redacted | undefined) =>
  (Redacted.isRedacted(value) ? Redacted.value(value) : (value ?? "")).trim()

/** The credential and the user's headers, in clear. They are for the endpoint alone. */
export const headersOf = (endpoint: Endpoint): Record<string, string> => {
  const key = reveal(endpoint.apiKey)
  const keyHeader = { "anthropic-messages": "x-api-key", "azure-openai-responses": "api-key" }[String(endpoint.api)]
  return {
    ...(key && keyHeader && { [keyHeader]: key }),
    ...(key && (endpoint.authHeader || !keyHeader) && { authorization: `Bearer ${key}` }),
    ...Object.fromEntries(
      Object.entries(endpoint.headers ?? {}).map(([name, value]) => [name.trim().toLowerCase(), reveal(value)]),
    ),
  }
}

/** All that an endpoint is sent that may be a credential. A header's may follow a scheme, as in `Api-Key abc`. */
export const secretsOf = (endpoint: Endpoint): Array<string> => {
  const values = Object.values(headersOf(endpoint))
  const logins = values.flatMap((value) => /^Basic +(\S+)$/i.exec(value)?.[1] ?? [])
  const query = [...(URL.parse(endpoint.baseUrl.trim())?.searchParams ?? [])]
  return [
    reveal(endpoint.apiKey),
    ...values.map((value) => value.replace(/^[\w-]+ +(?=\S{6})/, "")),
    ...logins.flatMap((login) => Buffer.from(login, "base64").toString().split(/:(.*)/)),
    ...(headersOf(endpoint)["cookie"]?.match(/(?<==)[^;]+/g) ?? []),
    // A server may or may not read a plus sign in a query as a space.
    ...query.flatMap(([name, value]) => (name === "api-version" ? [] : [value, value.replaceAll(" ", "+")])),
  ]
}

export const endpointKey = (endpoint: Endpoint): string =>
  digest(
    wireOf(endpoint),
    String(Result.merge(targetOf(endpoint))),
    Object.entries(headersOf(endpoint)).toSorted(([a], [b]) => a.localeCompare(b)),
  )
