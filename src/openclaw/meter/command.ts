import * as Effect from "effect/Effect"
import { quota, quotaAndModels } from "../../attempt/account.ts"
import { homeDirOf, subscriptionOf } from "../account/account.ts"
import type { PluginConfig } from "../config.ts"
import { refusalFor } from "../host/capabilities.ts"
import { agentInKey, isGroupType, namesGroup } from "../host/conventions.ts"
import { defined } from "../host/defined.ts"
import type { Host } from "../host/Host.ts"
import { accounts, agents, sessions } from "../host/openclaw.ts"
import type { PluginCommandContext } from "../host/types.ts"
import { mentionsSubscription } from "../models/supports.ts"
import { withAccountTimeout } from "./accountTimeout.ts"
import { accountReport, chatReport, modelsReport } from "./chatReport.ts"
import { read } from "./ledger.ts"
import { underChat } from "./LedgerLine.ts"
import { hashOf } from "./record.ts"

const help = "Use /copilot for what this chat has cost, or /copilot models for prices."

/**
 * The host says who is an owner only to a command that refuses everyone else. So we call the host's check ourselves.
 */
const isOwner = async (context: PluginCommandContext) => {
  const { senderIsOwner, config: cfg, channel, senderId, accountId, gatewayClientScopes } = context
  const sender = { SenderId: senderId, AccountId: accountId, GatewayClientScopes: gatewayClientScopes }
  const ctx = defined({ Provider: channel, Surface: channel, ...sender })
  return senderIsOwner ?? (await accounts.authorize?.({ cfg, ctx, commandAuthorized: false }))?.senderIsOwner === true
}

/** A command is not told what kind of chat it is in. A group may share the main session, so its key alone does not say. */
const isInGroup = ({ sessionKey, from }: PluginCommandContext, chatType: string | undefined) =>
  isGroupType(chatType) || namesGroup(sessionKey) || namesGroup(from)

const orSayWhy = <R>(report: Effect.Effect<Array<string>, Error, R>) =>
  Effect.catch(withAccountTimeout(report), ({ message }) => Effect.succeed([`The account cannot be read. ${message}`]))

const reportFor = Effect.fnUntraced(function* (context: PluginCommandContext, host: Host, plugin: PluginConfig) {
  const { config, sessionKey = "", sessionTarget, args = "" } = context
  const asked = args.trim().toLowerCase()
  if (asked !== "" && asked !== "models") return [help]
  const lacking = refusalFor("all")
  if (lacking) return [lacking.message]
  const agentId = context.agentId ?? agentInKey(sessionKey) ?? agents.ids(config)[0] ?? "main"
  const entry = yield* host.call(() => sessions.entry({ agentId, sessionKey, ...sessionTarget }))
  const owner = yield* host.call(() => isOwner(context))
  const inGroup = isInGroup(context, entry?.chatType)
  const account = subscriptionOf({ config, agentId, authProfileId: entry?.authProfileOverride }, host, plugin)

  if (asked === "models") {
    if (!owner) return ["Only an owner can see the account's models."]
    if (inGroup) return ["Ask in a direct chat. Here everyone would see the account's models."]
    const listing = Effect.flatMap(account, quotaAndModels)
    return yield* orSayWhy(Effect.map(listing, ([{ unit }, listed]) => modelsReport(listed, unit, plugin.contextTier)))
  }

  const chat = hashOf(sessionKey)
  // `/new` and `/reset` keep the chat's key, and start its count again.
  const since = new Date(entry?.sessionStartedAt ?? 0)
  // A sub-agent may be another agent.
  const homes = new Set([agentId, ...agents.ids(config)].map((id) => homeDirOf({ config, agentId: id }, plugin)))
  const lines = yield* Effect.forEach(homes, (home) => read(home, since, [chat, '"parent"']))
  const report = chatReport(underChat(lines.flat(), chat), chat)
  if (!owner || inGroup || !(mentionsSubscription(config) || typeof plugin.model === "object")) return report
  return [...report, "", ...(yield* orSayWhy(Effect.map(Effect.flatMap(account, quota), accountReport)))]
})

/** The answer to `/copilot`. It calls no model, and asks GitHub only for an owner in a direct chat. */
export const answerCommand = (context: PluginCommandContext, host: Host, plugin: PluginConfig) =>
  reportFor(context, host, plugin).pipe(
    Effect.map((lines) => ({ text: lines.join("\n") })),
    // The cause may name a path, and the sender may be a stranger.
    Effect.catch(({ message }) =>
      Effect.as(Effect.logWarning(message), { text: "The costs cannot be read. The gateway's log says why." }),
    ),
  )
