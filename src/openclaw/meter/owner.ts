import { sendDurableMessageBatch } from "openclaw/plugin-sdk/channel-outbound"
import { appendAssistantMirrorMessageByIdentity } from "openclaw/plugin-sdk/session-transcript-runtime"
import { defined } from "../defined.ts"
import { targetOf } from "../transcript.ts"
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
    // Not the run's own target, with which the host takes a write only while the run lasts.
    const { agentId, sessionId, sessionKey, storePath } = targetOf(params)
    const target = defined({ agentId, sessionId, sessionKey, storePath, config: params.config })
    return (await appendAssistantMirrorMessageByIdentity({ ...target, text })).ok
  }

/** The ways to reach an owner and nobody else, best first: the direct chat of this turn, then `commands.ownerAllowFrom`. */
export const routesToOwner = (params: Params): Array<Route> => {
  const { trigger, senderIsOwner, chatType, messageChannel, messageProvider, messageTo, agentAccountId } = params
  const channel = messageChannel ?? messageProvider
  const external = channel === gatewayChannel ? undefined : channel
  const here = external ? messageTo && overChannel(params, external, messageTo, agentAccountId) : inTranscript(params)
  const ownerIsHere = trigger === "user" && senderIsOwner === true && chatType === "direct" && channel !== undefined

  const listed = (params.config?.commands?.ownerAllowFrom ?? []).flatMap((entry) => {
    // An entry with no channel holds for every channel.
    const [, on = external, id] = /^(?:([a-z][\w-]*):)?([^*]+)$/i.exec(String(entry).trim()) ?? []
    return on && id ? overChannel(params, on.toLowerCase(), id.trim()) : []
  })
  return ownerIsHere && here ? [here, ...listed] : listed
}
