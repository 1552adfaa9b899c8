/** One message of a model request, whichever wire it came on. */
export interface RequestMessage {
  readonly role: "user" | "assistant" | "tool"
  readonly text: string
  readonly images: number
  readonly toolCalls: ReadonlyArray<string>
}

/** A model request as the scripted model received it. */
export interface ModelRequest {
  readonly model: string
  readonly system: string
  readonly messages: ReadonlyArray<RequestMessage>
  /** The names of the tools on offer. */
  readonly tools: ReadonlyArray<string>
  /** The text of the newest message. The turn's context, which ends the real request, is shown ahead of its prompt. */
  readonly last: string
  /** The path and query. Empty in process. */
  readonly url: string
  readonly headers: Readonly<Record<string, string | ReadonlyArray<string> | undefined>>
  /** The JSON body. Empty in process. */
  readonly body: Readonly<Record<string, unknown>>
  /** Fires if the caller hangs up before the reply is complete. */
  readonly signal: AbortSignal
}

export interface ScriptedReply {
  /** A list is streamed one delta an item. */
  readonly text?: string | ReadonlyArray<string>
  readonly reasoning?: string
  /** Encrypted reasoning, or its signature, which a model expects to be sent back. */
  readonly opaqueReasoning?: string
  readonly toolCalls?: ReadonlyArray<{
    readonly id?: string
    readonly name: string
    readonly arguments?: unknown
    /** The arguments as the model writes them, which need not be JSON. */
    readonly rawArguments?: string
  }>
  /** `input` includes the tokens that were read from the cache, and those that were written to it. Without it, they are counted. */
  readonly usage?: {
    readonly input?: number
    readonly output: number
    readonly cached?: number
    readonly written?: number
  }
  /** What GitHub says that the reply cost. */
  readonly credits?: number
  /** The pause before each text delta. */
  readonly pauseMillis?: number
  /** Each text delta waits for this, so a test can hold the reply until it has seen something happen. */
  readonly beforeDelta?: (index: number) => Promise<unknown>
  /** After the text: go silent, drop the connection, or report the output limit. */
  readonly ending?: "hang" | "cut" | "length"
  /** Answer with this HTTP error instead. */
  readonly error?: {
    readonly status: number
    readonly code?: string
    readonly message?: string
    readonly retryAfterSeconds?: number
  }
}

type Step = string | ScriptedReply

/** Replies in order (the last one repeats), or a function from request to reply. */
export type Script = ReadonlyArray<Step> | ((request: ModelRequest) => Step | Promise<Step>)

export interface Reply extends Omit<ScriptedReply, "text" | "toolCalls" | "usage"> {
  readonly deltas: ReadonlyArray<string>
  readonly calls: ReadonlyArray<{
    readonly id: string
    readonly name: string
    readonly json: string
    readonly freeform?: string
  }>
  readonly usage: {
    readonly input: number
    readonly output: number
    readonly cached: number
    readonly written?: number
    /** Of those that were written. */
    readonly writtenForAnHour?: number
  }
}

/** The models of the scripted account, with the reasoning efforts that each accepts. */
export const accountModels: ReadonlyArray<{ id: string; efforts: ReadonlyArray<"low" | "medium" | "high"> }> = [
  { id: "scripted", efforts: [] },
  { id: "scripted-reasoning", efforts: ["low", "medium", "high"] },
]

export interface Player {
  /** Every model request so far, oldest first. */
  readonly requests: Array<ModelRequest>
  /** Follow another script from here on. */
  readonly play: (script: Script) => void
  /** `counted` is the usage of a reply whose script gives none. */
  readonly answer: (request: ModelRequest, counted?: Partial<Reply["usage"]>) => Promise<Reply>
}

export const makePlayer = (first: Script): Player => {
  const requests: Array<ModelRequest> = []
  let script = first
  let position = 0
  let calls = 0
  return {
    requests,
    play: (next) => {
      script = next
      position = 0
    },
    answer: async (request, counted) => {
      requests.push(request)
      const step =
        typeof script === "function" ? await script(request) : (script[Math.min(position++, script.length - 1)] ?? "")
      const {
        text = [],
        toolCalls = [],
        usage,
        ...rest
      }: ScriptedReply = typeof step === "string" ? { text: step } : step
      return {
        ...rest,
        deltas: typeof text === "string" ? [text] : text,
        calls: toolCalls.map((call) => ({
          id: call.id ?? `call${++calls}`,
          name: call.name,
          ...(typeof call.arguments === "string" && { freeform: call.arguments }),
          json: call.rawArguments ?? JSON.stringify(call.arguments ?? {}),
        })),
        usage: { input: 10, output: 5, cached: 0, ...(usage?.input === undefined && counted), ...usage },
      }
    },
  }
}

/** The scripted model takes four characters for a token. */
export const tokensIn = (value: unknown) => Math.ceil(JSON.stringify(value).length / 4)
