import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { isCopilotHost, normalizeHost } from "../../domain/account/Identity.ts"
import { signInCommand } from "../host/failures.ts"
import { Refused } from "../host/Host.ts"
import type { OpenClawConfig } from "../host/types.ts"
import { providerEntry } from "../models/provider.ts"
import { subscriptionProvider } from "../models/supports.ts"

// This file decides which GitHub a subscription's token is sent to.

const enterprisePrefix = "openclaw-github-copilot-oauth:v1:"

const decodeEnterpriseKey = Schema.decodeUnknownOption(
  Schema.fromJsonString(Schema.Struct({ token: Schema.String, githubDomain: Schema.String })),
)

/** For an `oauth` profile with an `enterpriseUrl`, the host's lookup gives the token and the domain in one string. */
export const readProfileKey = (key: string | undefined): { token: string | undefined; githubDomain?: string } => {
  const trimmed = key?.trim()
  if (!trimmed?.startsWith(enterprisePrefix)) return { token: key }
  return Option.getOrElse(decodeEnterpriseKey(trimmed.slice(enterprisePrefix.length)), () => ({ token: undefined }))
}

const hasDomain = Schema.is(Schema.Struct({ githubDomain: Schema.String }))

/** The first that is set wins. As in OpenClaw, a token goes only to github.com or to a name under ghe.com. */
export const githubHostOf = (
  config: OpenClawConfig | undefined,
  ofProfile: string | undefined,
): Effect.Effect<string | undefined, Refused> => {
  const settings = providerEntry(config, subscriptionProvider)?.params
  const sources = [
    { typed: process.env["COPILOT_GITHUB_DOMAIN"], fix: "Correct COPILOT_GITHUB_DOMAIN." },
    { typed: ofProfile, fix: `Sign in again: ${signInCommand}` },
    {
      typed: hasDomain(settings) ? settings.githubDomain : undefined,
      fix: `Correct models.providers.${subscriptionProvider}.params.githubDomain.`,
    },
  ]
  const source = sources.find(({ typed }) => typed?.trim())
  const host = source && (normalizeHost(source.typed) ?? "github.com")
  if (!host || isCopilotHost(host)) return Effect.succeed(host)
  const message = `The token is not sent to ${JSON.stringify(host)}: Copilot is on github.com and *.ghe.com only.`
  return new Refused({ message: `${message} ${source?.fix}` })
}
