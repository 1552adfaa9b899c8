import * as Either from "effect/Either"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { BlockList, isIP } from "node:net"
import { digest } from "./digest.ts"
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
  /** Fields to set in every request body, such as `temperature`. */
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

export const wireOf = (endpoint: Endpoint): Wire => wires[endpoint.api]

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
export const targetOf = (endpoint: Endpoint): Either.Either<URL, string> => {
  const url = URL.parse(endpoint.baseUrl.trim())
  if (!url || !/^https?:$/.test(url.protocol))
    return Either.left("Its baseUrl is not a URL. Write it as https://host/path.")
  if (url.username || url.password) return Either.left("Its baseUrl holds a login. Move that to apiKey or headers.")
  if (!endpoint.allowPrivateNetwork && (url.protocol !== "https:" || isPrivateHost(url))) {
    return Either.left(`${url.origin} is not public HTTPS. ${privateNetworkFix}`)
  }
  url.pathname = pathFor(endpoint, url)
  if (endpoint.api === "azure-openai-responses" && !url.searchParams.has("api-version")) {
    url.searchParams.set("api-version", endpoint.azureApiVersion ?? "preview")
  }
  return Either.right(url)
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

/** Endpoints quote a bad key in their errors, and the runtime would write that to its files. */
export const scrub = (endpoint: Endpoint, text: string): string =>
  Object.values(headersOf(endpoint))
    .map((value) => value.replace(/^Bearer /i, ""))
    .filter((secret) => secret.length >= 6)
    .reduce((clean, secret) => clean.replaceAll(secret, "<redacted>"), text)

/** OpenAI picks a cache by this key. The runtime would give each session another. */
export const withCacheKey = (endpoint: Endpoint, key: string): Endpoint =>
  wireOf(endpoint) === "responses"
    ? { ...endpoint, extraBody: { prompt_cache_key: key, ...endpoint.extraBody } }
    : endpoint

export const endpointKey = (endpoint: Endpoint): string =>
  digest(
    wireOf(endpoint),
    String(Either.merge(targetOf(endpoint))),
    Object.entries(headersOf(endpoint)).toSorted(([a], [b]) => a.localeCompare(b)),
  )

type Body = Readonly<Record<string, unknown>>

/** Anthropic wants a thinking budget of 1,024 or more, and below the output limit. */
const fitThinking = (thinking: unknown, limit: number) => {
  if (typeof thinking !== "object" || thinking === null || !("budget_tokens" in thinking)) return thinking
  return limit < 2048
    ? undefined
    : { ...thinking, budget_tokens: Math.min(Number(thinking.budget_tokens), limit - 1024) }
}

const isMessages = Schema.is(Schema.Array(Schema.Object))

/** A rebuilt session has its fields in another order than a live one, and each adds one that says nothing. */
const evenedOut = (message: object) =>
  Object.fromEntries(
    Object.entries(message)
      .filter(([name, value]) => name !== "__copilotMessageSource" && !(name === "refusal" && value === null))
      .toSorted(([a], [b]) => (a < b ? 1 : -1)),
  )

/** The runtime leaves out the output limit, and adds a temperature that nobody chose and some models refuse. */
export const adaptBody = (endpoint: Endpoint, { temperature: _, ...body }: Body): Body => {
  const limit = endpoint.maxOutputTokens
  const limitField = {
    completions: endpoint.maxTokensField ?? (endpoint.api === "ollama" ? "max_tokens" : "max_completion_tokens"),
    responses: "max_output_tokens",
    messages: "max_tokens",
  }[wireOf(endpoint)]
  return {
    ...body,
    ...(wireOf(endpoint) === "completions" &&
      isMessages(body["messages"]) && { messages: body["messages"].map(evenedOut) }),
    ...(limit && { [limitField]: limit, thinking: fitThinking(body["thinking"], limit) }),
    ...endpoint.extraBody,
  }
}
