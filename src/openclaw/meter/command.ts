import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import { quota, quotaAndModels } from "../../attempt/account.ts"
import { subscriptionOf } from "../account/account.ts"
import type { PluginConfig } from "../config.ts"
import { refusalFor } from "../host/capabilities.ts"
import { agentInKey, isGroupType, namesGroup } from "../host/conventions.ts"
import { defined } from "../host/defined.ts"
import type { Host } from "../host/Host.ts"
import { accounts, agents, sessions } from "../host/openclaw.ts"
import type { PluginCommandContext } from "../host/types.ts"
import { mentionsSubscription } from "../models/supports.ts"
import { withAccountTimeout } from "./accountTimeout.ts"
import { chatReport, modelsReport } from "./chatReport.ts"
import { readAll } from "./ledger.ts"
import { underChat } from "./LedgerLine.ts"
import { hashOf } from "./record.ts"
import { reportUsage } from "./usage.ts"
import { accountAndPace } from "./usageReport.ts"

const help = "Use /copilot for what this chat has cost, /copilot usage for the month, or /copilot models for prices."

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
  if (!["", "models", "usage"].includes(asked)) return [help]
  const lacking = refusalFor("all")
  if (lacking) return [lacking.message]
  const agentId = context.agentId ?? agentInKey(sessionKey) ?? agents.ids(config)[0] ?? "main"
  const entry = yield* host.call(() => sessions.entry({ agentId, sessionKey, ...sessionTarget }))
  const owner = yield* host.call(() => isOwner(context))
  const inGroup = isInGroup(context, entry?.chatType)
  const account = subscriptionOf({ config, agentId, authProfileId: entry?.authProfileOverride }, host, plugin)

  if (asked && !owner) return [`Only an owner can see the account's ${asked}.`]
  if (asked && inGroup) return [`Ask in a direct chat. Here everyone would see the account's ${asked}.`]
  if (asked === "usage") {
    const whose = { config, agentId, authProfileId: entry?.authProfileOverride, agentIds: agents.ids(config) }
    return [yield* reportUsage({ ...whose, json: false, inChat: true }, host, plugin)]
  }
  if (asked === "models") {
    const listing = Effect.flatMap(account, quotaAndModels)
    return yield* orSayWhy(Effect.map(listing, ([{ unit }, listed]) => modelsReport(listed, unit, plugin.contextTier)))
  }

  const chat = hashOf(sessionKey)
  // `/new` and `/reset` keep the chat's key, and start its count again.
  const since = new Date(entry?.sessionStartedAt ?? 0)
  // A sub-agent may be another agent.
  const lines = yield* readAll({ config, agentId }, plugin, since, [chat, '"parent"'])
  const report = chatReport(underChat(lines, chat), chat)
  if (!owner || inGroup || !(mentionsSubscription(config) || typeof plugin.model === "object")) return report
  const now = new Date(yield* Clock.currentTimeMillis)
  return [
    ...report,
    "",
    ...(yield* orSayWhy(Effect.map(Effect.flatMap(account, quota), (it) => accountAndPace(it, now)))),
  ]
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
