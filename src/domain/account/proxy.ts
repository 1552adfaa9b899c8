import * as Result from "effect/Result"
import type { Environment } from "./Identity.ts"

// Which proxy a request to GitHub takes. These are the runtime's own rules, so that ours go where its would.

/** Lower case wins. */
export const proxySetting = (environment: Environment, name: string): string | undefined =>
  environment[name.toLowerCase()]?.trim() || environment[name]?.trim() || undefined

/** People leave the scheme out, and a lone percent sign in a password is no escape. */
export const asProxyUrl = (typed: string): string =>
  (typed.includes("://") ? typed : `http://${typed}`).replace(/%(?![\da-f]{2})/gi, "%25")

const isExempt = ({ hostname, port, protocol }: URL, list = "") =>
  list
    .toLowerCase()
    .split(/[\s,]+/)
    .some((entry) => {
      const [, name, wanted] = /^\*?\.?(.*?)(?::(\d+))?$/.exec(entry) ?? []
      const isHost = Boolean(name) && `.${hostname}`.endsWith(`.${name}`)
      return entry === "*" || (isHost && (!wanted || wanted === (port || (protocol === "https:" ? "443" : "80"))))
    })

/** The failure does not quote the setting, which may hold a password. */
export const proxyFor = (url: URL, environment: Environment): Result.Result<URL | undefined, string> => {
  const name = (url.protocol === "https:" ? ["HTTPS_PROXY", "HTTP_PROXY"] : ["HTTP_PROXY"]).find((each) =>
    proxySetting(environment, each),
  )
  const typed = name && proxySetting(environment, name)
  if (!typed || isExempt(url, proxySetting(environment, "NO_PROXY"))) return Result.succeed(undefined)
  const proxy = URL.parse(asProxyUrl(typed))
  return proxy && /^https?:$/.test(proxy.protocol)
    ? Result.succeed(proxy)
    : Result.fail(`${name} is not the URL of an HTTP or HTTPS proxy`)
}
