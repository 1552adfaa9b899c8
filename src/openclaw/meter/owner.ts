import { sendDurableMessageBatch } from "openclaw/plugin-sdk/channel-outbound"
import { appendAssistantMirrorMessageByIdentity } from "openclaw/plugin-sdk/session-transcript-runtime"
import { channelOf } from "../host/channel.ts"
import { defined } from "../host/defined.ts"
import { targetOf } from "../transcript/transcript.ts"
import type { HostTurn } from "../turn/HostTurn.ts"

type Params = HostTurn["params"]

/** Gives true once the owner has the text. */
export type Route = (text: string) => Promise<boolean>

/** The Control UI and the other clients of the gateway. They show a chat's transcript. */
const gatewayChannel = "webchat"

const overChannel =
  ({ config: cfg = {} }: Params, channel: string, to: string, accountId?: string): Route =>
  async (text) => {
    const { status } = await sendDurableMessageBatch(defined({ cfg, channel, to, accountId, payloads: [{ text }] }))
    return status === "sent"
  }

const inTranscript =
  (params: Params): Route =>
  async (text) => {
    // The host accepts a write to the run's own target only while the run lasts, so this builds a plain one.
    const { agentId, sessionId, sessionKey, storePath } = targetOf(params)
    const target = defined({ agentId, sessionId, sessionKey, storePath, config: params.config })
    return (await appendAssistantMirrorMessageByIdentity({ ...target, text })).ok
  }

/** Discord takes a bare number for a channel's id. */
const addressOf = (channel: string, sender: string) =>
  channel === "discord" && /^\d+$/.test(sender) ? `user:${sender}` : sender

/**
 * The ways to reach an owner and nobody else, best first: the direct chat of this turn, then `commands.ownerAllowFrom`.
 */
export const routesToOwner = (params: Params): Array<Route> => {
  const { trigger, senderIsOwner, chatType, messageTo, agentAccountId } = params
  const channel = channelOf(params)
  const external = channel === gatewayChannel ? undefined : channel
  const here = external ? messageTo && overChannel(params, external, messageTo, agentAccountId) : inTranscript(params)
  const ownerIsHere = trigger === "user" && senderIsOwner === true && chatType === "direct" && channel !== undefined

  const { commands, channels = {} } = params.config ?? {}
  const listed = (commands?.ownerAllowFrom ?? []).flatMap((entry) => {
    const [, named, id] = /^(?:([a-z][\w-]*):)?([^*]+)$/i.exec(String(entry).trim()) ?? []
    // An entry with no channel holds for every channel.
    const where = named ? [named.toLowerCase()] : external ? [external] : Object.keys(channels)
    return id ? where.map((on) => overChannel(params, on, addressOf(on, id.trim()))) : []
  })
  return ownerIsHere && here ? [here, ...listed] : listed
}
