import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { note } from "./notes.js"

const send = async ({ to, text, mediaUrl }) => {
  note(to.replace(/^lab:/, ""), "sent", { text, media: mediaUrl })
  return { channel: "lab", messageId: randomUUID() }
}

const channel = {
  id: "lab",
  meta: { id: "lab", label: "Lab", selectionLabel: "Lab", docsPath: "/lab", blurb: "A chat service for tests." },
  capabilities: { chatTypes: ["direct", "group"], media: true, blockStreaming: true },
  config: {
    listAccountIds: () => ["default"],
    resolveAccount: () => ({ accountId: "default" }),
    isConfigured: () => true,
  },
  gateway: { startAccount: ({ abortSignal }) => once(abortSignal, "abort") },
  messaging: {
    targetResolver: { looksLikeId: () => true },
    inferTargetChatType: ({ to }) => (to.endsWith("owner") ? "direct" : undefined),
  },
  outbound: { deliveryMode: "direct", sendText: send, sendMedia: send },
}

/** Hands the host a message as a channel would, and notes under the room all that the host sends back. */
const receive = (
  api,
  { room, sessionKey, text, sender = "owner", group = false, mentioned = true, blocks = false, delivery },
) =>
  api.runtime.channel.reply.dispatchReplyWithBufferedBlockDispatcher({
    cfg: api.runtime.config.current(),
    ctx: {
      Body: text,
      BodyForAgent: text,
      CommandBody: text,
      SessionKey: sessionKey,
      MessageSid: randomUUID(),
      From: `lab:${sender}`,
      To: room,
      OriginatingChannel: "lab",
      OriginatingTo: room,
      Provider: "lab",
      Surface: "lab",
      AccountId: "default",
      SenderId: sender,
      SenderName: `Name of ${sender}`,
      ChatType: group ? "group" : "direct",
      ...(group && { GroupSubject: "The lab's group", WasMentioned: mentioned }),
      CommandAuthorized: sender === "owner",
    },
    dispatcherOptions: {
      deliver: async (
        { text: reply, mediaUrl, mediaUrls = mediaUrl ? [mediaUrl] : [], presentation, isError },
        { kind },
      ) => note(room, kind, { text: reply, media: mediaUrls, presentation, isError }),
    },
    replyOptions: {
      disableBlockStreaming: !blocks,
      sourceReplyDeliveryMode: delivery,
      allowToolLifecycleWhenProgressHidden: true,
      reasoningPayloadsEnabled: true,
      onPartialReply: ({ text: preview }) => note(room, "preview", { text: preview }),
      onToolStart: ({ name, phase }) => phase === "start" && note(room, "progress", { text: name }),
    },
  })

export const registerChannel = (api) => {
  api.registerChannel({ plugin: channel })
  api.registerGatewayMethod("lab.receive", async ({ params, respond }) => {
    await receive(api, params)
    respond(true, {})
  })
}
