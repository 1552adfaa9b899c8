import * as Predicate from "effect/Predicate"
import { messageOf } from "./messageOf.ts"

/** Why a server cannot be reached. */
export class Unreachable extends Error {
  /** What to do. */
  readonly advice: string | undefined
  /** To try again would not help. */
  readonly isLasting: boolean

  constructor(
    message: string,
    { advice, isLasting = true }: { advice?: string | undefined; isLasting?: boolean } = {},
  ) {
    super(message)
    this.advice = advice
    this.isLasting = isLasting
  }
}

export const proxyLoginFix =
  "Put the proxy's user and password in HTTPS_PROXY, as in http://user:password@host:port, and percent-encode any marks in them."

const proxyFix = "Check HTTPS_PROXY, or name the server in NO_PROXY."

const trustFix =
  "If your company inspects HTTPS or has a CA of its own, set NODE_EXTRA_CA_CERTS to the file with that CA's certificate, and restart."

/** An error of Node's HTTP client in words. Its own may quote the proxy's password. `proxy` is that proxy's host. */
export const unreachable = (error: unknown, proxy: string | undefined): Unreachable => {
  const code = Predicate.hasProperty(error, "code") ? String(error.code) : ""
  if (code === "ERR_PROXY_TUNNEL") {
    const status = Predicate.hasProperty(error, "statusCode") ? Number(error.statusCode) : undefined
    if (status === 407)
      return new Unreachable(`the proxy ${proxy} did not accept the login (407)`, { advice: proxyLoginFix })
    const isLasting = status !== undefined && status < 500
    const how = status ? `refused the connection (${status})` : "did not open the connection"
    return new Unreachable(`the proxy ${proxy} ${how}`, { advice: proxyFix, isLasting })
  }
  if (/SELF_SIGNED|UNABLE_TO_(GET_ISSUER|VERIFY)|CERT_UNTRUSTED|CERT_SIGNATURE/.test(code))
    return new Unreachable(`its certificate is not trusted (${messageOf(error).replace(/;.*/, "")})`, {
      advice: trustFix,
    })
  if (/CERT/.test(code)) {
    const advice = "Check this machine's clock, and whether a proxy or a sign-in page answers in the server's place."
    return new Unreachable(`its certificate is refused (${messageOf(error)})`, { advice })
  }
  // An error for several addresses has no message.
  const words = messageOf(error) || code
  return proxy
    ? new Unreachable(`no connection through the proxy ${proxy} (${words})`, { advice: proxyFix, isLasting: false })
    : new Unreachable(words, { isLasting: false })
}
