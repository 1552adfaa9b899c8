import type { Quota } from "../../domain/account/Quota.ts"
import type { AssistantRow, Row } from "../../domain/history/Row.ts"
import type { Charge } from "../../domain/turn/Charge.ts"
import type { Usage } from "../../domain/turn/Usage.ts"
import type { AgentHarnessAttemptResult, AgentMessage, Anchor } from "../host/types.ts"
import type { LedgerLine } from "../meter/LedgerLine.ts"
import type { Call } from "../tools/Call.ts"
import type { AssistantMessage } from "../transcript/messages.ts"
import type { Stored } from "../transcript/transcript.ts"

type Reported<Name extends keyof AgentHarnessAttemptResult> = NonNullable<AgentHarnessAttemptResult[Name]>

/** A message that a tool has sent to a chat. */
export interface Delivery {
  readonly text: string | undefined
  readonly mediaUrls: ReadonlyArray<string>
  readonly target: Reported<"messagingToolSentTargets">[number] | undefined
  readonly payload: Reported<"messagingToolSourceReplyPayloads">[number] | undefined
  /** It went to the chat that started the turn. */
  readonly toSource: boolean
  /** It is the turn's reply, in a chat that is answered only through the message tool. */
  readonly isSourceReply: boolean
  /** The model did not mark it as a mere note on its progress. */
  readonly isFinal: boolean
}

/** Something that has happened in a turn. Facts are only ever added, and `resultOf` makes the host's result of them. */
export type Fact =
  | {
      readonly _tag: "HistoryRead"
      readonly messages: ReadonlyArray<AgentMessage>
      readonly stored: ReadonlyArray<Stored>
    }
  | { readonly _tag: "PromptSent"; readonly text: string }
  | { readonly _tag: "PromptMeasured"; readonly report: Reported<"systemPromptReport"> }
  | { readonly _tag: "SetUp"; readonly setup: LedgerLine["setup"] }
  | { readonly _tag: "ToolsOffered"; readonly names: ReadonlySet<string>; readonly codeMode: boolean }
  /** The transcript has rows after the prompt, from an earlier attempt. */
  | { readonly _tag: "EarlierAttemptWrote" }
  /** An earlier attempt of the run has read text from the network. */
  | { readonly _tag: "Tainted" }
  | { readonly _tag: "ModelCalled"; readonly usage: Usage }
  /** `isOverhead` marks a summary or a memory flush, which does not count towards `maxCreditsPerTurn`. */
  | { readonly _tag: "Charged"; readonly charge: Charge; readonly isOverhead: boolean }
  /** A model call of one of the run's earlier attempts. */
  | { readonly _tag: "ChargedBefore"; readonly charge: Charge; readonly isOverhead: boolean }
  /** The subscription has failed the turn, and the host has no other account to try. */
  | { readonly _tag: "OnlyAccount"; readonly quota: Quota | undefined }
  | { readonly _tag: "Replied"; readonly reply: AssistantRow; readonly message: AssistantMessage }
  | { readonly _tag: "Steered" }
  /** A call of a tool that the API's caller has brought. */
  | {
      readonly _tag: "HandedBack"
      readonly id: string
      readonly name: string
      readonly params: Record<string, unknown>
    }
  | { readonly _tag: "Stored"; readonly message: AgentMessage; readonly anchor?: Anchor | undefined }
  /** Rows that went to the run's copy of its session, and not to the transcript. */
  | { readonly _tag: "Copied"; readonly rows: ReadonlyArray<Row> }
  | { readonly _tag: "Compacting" }
  | { readonly _tag: "Compacted" }
  | { readonly _tag: "Concluded" }
  | { readonly _tag: "TimedOut" }
  /** A part of the reply has been sent to the chat, and cannot be taken back. */
  | { readonly _tag: "BlockSent" }
  /** The attempt is ended, for the host to start another with other permissions. */
  | { readonly _tag: "PermissionsChanged" }
  | {
      readonly _tag: "Attested"
      readonly artifact: Reported<"runtimeArtifact">
      readonly credential: string | undefined
    }
  /** `replaySafe` holds for as long as the call has not ended. */
  | { readonly _tag: "ToolStarted"; readonly call: Call; readonly replaySafe: boolean }
  | {
      readonly _tag: "ToolEnded"
      /** The very object that `ToolStarted` has, because a model can give two calls one id. */
      readonly call: Call
      readonly replaySafe: boolean
      readonly isError: boolean
      readonly terminate: boolean | undefined
      readonly asyncStarted: true | undefined
      readonly fromNetwork: boolean
      /** The last tool failure that, by the host's own count, no later call has mended. */
      readonly lastToolError: Reported<"lastToolError"> | undefined
    }
  | ({ readonly _tag: "Delivered" } & Delivery)
  | {
      readonly _tag: "MediaMade"
      readonly urls: ReadonlyArray<string>
      readonly audioAsVoice: boolean
      readonly trustedLocal: boolean
    }
  | { readonly _tag: "Spawned"; readonly spawn: Reported<"acceptedSessionSpawns">[number] }
  | { readonly _tag: "HeartbeatAnswered"; readonly response: Reported<"heartbeatToolResponse"> }
  | { readonly _tag: "JobAdded" }
  /** An MCP server wants the user to sign in. */
  | { readonly _tag: "SignInOffered"; readonly action: Reported<"latestMcpConnectAction"> }
  | { readonly _tag: "AppShown"; readonly view: Reported<"latestMcpAppChannelView"> }
  /** `message` is what the model wants to be reminded of when it is woken after `sessions_yield`. */
  | { readonly _tag: "Yielded"; readonly message: string; readonly acknowledgment: string | undefined }

export type Facts = ReadonlyArray<Fact>

export const all = <Tag extends Fact["_tag"]>(facts: Facts, tag: Tag): Array<Extract<Fact, { _tag: Tag }>> =>
  facts.filter((fact): fact is Extract<Fact, { _tag: Tag }> => fact._tag === tag)

export const has = (facts: Facts, tag: Fact["_tag"]): boolean => facts.some((fact) => fact._tag === tag)

/** The charges of this attempt and of the run's earlier attempts. */
export const chargesIn = (facts: Facts): Array<{ readonly charge: Charge; readonly isOverhead: boolean }> => [
  ...all(facts, "ChargedBefore"),
  ...all(facts, "Charged"),
]
