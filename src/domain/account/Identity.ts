import type * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import * as Result from "effect/Result"
import { join, resolve } from "node:path"
import { digest } from "../digest.ts"

export type Environment = Readonly<Record<string, string | undefined>>

export interface CredentialInput {
  readonly useLoggedInUser?: boolean | undefined
  /** Needs `profileId` and `profileVersion`. */
  readonly gitHubToken?: Redacted.Redacted | undefined
  readonly profileId?: string | undefined
  readonly profileVersion?: string | undefined
  /** A stored account. Its version is the token's fingerprint. */
  readonly profile?: { readonly id: string; readonly token: Redacted.Redacted | undefined } | undefined
  /** If the credential names no other account, the environment's token pays, or else the logged-in user. */
  readonly useEnvironment?: boolean | undefined
  /** A GitHub Enterprise host, such as `acme.ghe.com`. */
  readonly githubHost?: string | undefined
}

/** Gives a valid token. It is called for each turn, and again with a token that GitHub has `rejected`. */
export type GetToken<R = never> = (ask: {
  readonly rejected: Redacted.Redacted | undefined
}) => Effect.Effect<Redacted.Redacted | undefined, unknown, R>

/** A credential as an app gives it. A profile's token may be one that expires. */
export interface AppCredential<R = never> extends Omit<CredentialInput, "profile"> {
  readonly profile?: { readonly id: string; readonly token: Redacted.Redacted | GetToken<R> | undefined } | undefined
}

export interface HomeInput {
  readonly copilotHome?: string | undefined
  readonly agentDir?: string | undefined
  readonly agentId?: string | undefined
}

export type Credential =
  | {
      readonly _tag: "Token"
      readonly token: Redacted.Redacted
      readonly profileId: string
      readonly profileVersion: string
      /** The app will replace the token, and the profile's runtime is to outlast it. */
      readonly expires?: boolean | undefined
    }
  | { readonly _tag: "LoggedInUser" }
  /** BYOK: GitHub plays no part. */
  | { readonly _tag: "None" }

export interface Identity {
  readonly home: string
  readonly credential: Credential
  readonly githubHost: string | undefined
}

export const tokenVariables = ["OPENCLAW_GITHUB_TOKEN", "COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"]

/** Empty for all that is no text in a `Redacted`, as when an app has wrapped a database's null. */
const reveal = (token: unknown) => {
  const value = Redacted.isRedacted(token) && Redacted.value(token)
  return typeof value === "string" ? value.trim() : ""
}

const tokenOf = (token: string, profileId: string, profileVersion = digest(token)): Credential => ({
  _tag: "Token",
  token: Redacted.make(token),
  profileId,
  profileVersion,
})

const namesNobody =
  "The credential has no token. Pass the user's. To have the environment's token pay, leave the credential out, " +
  "or add useEnvironment: true."

/**
 * The first source that applies wins. A source that is named but unusable is an error, and so is a credential that names
 * none: to fall through would bill the operator for a user's turn.
 */
export const chooseCredential = (
  input: CredentialInput | null = { useEnvironment: true },
  environment: Environment,
): Result.Result<Credential, string> => {
  if (!input) return Result.fail(namesNobody)
  if (input.useLoggedInUser) return Result.succeed({ _tag: "LoggedInUser" })
  if ([input.gitHubToken, input.profile?.token].some((token) => typeof token === "string"))
    return Result.fail("The token is a plain string. Wrap it with Redacted.make.")

  if (input.gitHubToken) {
    if (!reveal(input.gitHubToken)) return Result.fail("gitHubToken is empty. Pass the user's token.")
    const [id, version] = [input.profileId?.trim(), input.profileVersion?.trim()]
    return id && version
      ? Result.succeed(tokenOf(reveal(input.gitHubToken), id, version))
      : Result.fail("gitHubToken needs profileId and profileVersion. Pass both, so that accounts are kept apart.")
  }

  if (input.profile) {
    const { id, token } = input.profile
    return reveal(token)
      ? Result.succeed(tokenOf(reveal(token), id))
      : Result.fail(`The auth profile "${id}" has no usable token. Sign in again, or repair its secret reference.`)
  }

  if (!input.useEnvironment) return Result.fail(namesNobody)
  for (const name of tokenVariables) {
    const token = environment[name]?.trim()
    if (token) return Result.succeed(tokenOf(token, `env:${name}`))
  }
  return Result.succeed({ _tag: "LoggedInUser" })
}

/** Tells identities apart without holding a secret. The token counts too: a caller may rotate it and forget the version. */
export const identityKey = ({ credential, githubHost }: Identity): string =>
  credential._tag === "Token"
    ? digest(credential.profileId, credential.profileVersion, Redacted.value(credential.token), githubHost)
    : digest(credential._tag, githubHost)

export const sessionToken = ({ credential }: Identity): Redacted.Redacted | undefined =>
  credential._tag === "Token" ? credential.token : undefined

/** An id that is not a plain name gets a folder named by its hash, so it can neither climb out nor meet another's. */
export const folderFor = (agentId: string) => {
  const id = agentId.trim().toLowerCase() || "main"
  return /^[a-z0-9][\w-]{0,63}$/.test(id) ? id : `_${digest(id).slice(0, 16)}`
}

export const chooseHome = ({ copilotHome, agentDir, agentId = "" }: HomeInput, userHome: string): string => {
  const absolute = (path: string) => resolve(path.trim().replace(/^~(?=$|[/\\])/, () => userHome))
  if (copilotHome?.trim()) return absolute(copilotHome)
  if (agentDir?.trim()) return join(absolute(agentDir), "copilot")
  return join(userHome, ".openclaw", "agents", folderFor(agentId), "copilot")
}

/** `https://Acme.ghe.com/` and `acme.ghe.com` are one host, and github.com is the default. */
export const normalizeHost = (typed: string | undefined): string | undefined => {
  const host = typed
    ?.trim()
    .toLowerCase()
    .replace(/^https?:\/\/|\/+$/g, "")
  return host && host !== "github.com" ? host : undefined
}

/** The host that the runtime goes to if it is given none. */
export const hostInEnvironment = (environment: Environment): string | undefined =>
  normalizeHost(environment["COPILOT_GH_HOST"] || environment["GH_HOST"])

/** A host in the environment is for the environment's token and for a login. It gets no token that a caller has named. */
export const chooseHost = (input: CredentialInput, environment: Environment): string | undefined => {
  const isNamed = input.githubHost?.trim() || (!input.useLoggedInUser && (input.gitHubToken ?? input.profile))
  return normalizeHost(input.githubHost) ?? (isNamed && hostInEnvironment(environment) ? "github.com" : undefined)
}

/** Copilot is served by github.com, and by the enterprises that have a name under ghe.com. */
export const isCopilotHost = (host: string): boolean => /^(github|[a-z0-9-]+\.ghe)\.com$/.test(host)
