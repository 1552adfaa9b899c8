import * as Prompt from "effect/ai/Prompt"
import * as Result from "effect/Result"
import type { Image, Row } from "../../domain/history/Row.ts"
import { quoteFile } from "../attachments.ts"

// A prompt of `effect/ai` as rows. A user's file that no wire of the runtime can carry makes these functions throw.

const bytesOf = ({ data }: Prompt.FilePart) => {
  const given = data instanceof Uint8Array ? data : String(data).replace(/^data:[^,]*;base64,/, "")
  if (typeof given !== "string") return Buffer.from(given)
  if (/^[a-z][\w+.-]*:/i.test(given)) throw new Error("A file cannot be sent by its URL. Pass its bytes.")
  return Buffer.from(given, "base64")
}

const fileOf = (part: Prompt.FilePart): string | Image => {
  const { mediaType, fileName = "file" } = part
  if (mediaType.startsWith("text/")) return quoteFile(fileName, bytesOf(part))
  if (!mediaType.startsWith("image/"))
    throw new Error(`A file of type ${mediaType} cannot be sent. Pass an image or text.`)
  return { mimeType: mediaType === "image/*" ? "image/jpeg" : mediaType, data: bytesOf(part).toString("base64") }
}

const contentOf = (parts: ReadonlyArray<string | Image>) => {
  const images = parts.filter((part) => typeof part !== "string")
  const text = parts.filter((part) => typeof part === "string").join("\n\n")
  return { text, ...(images.length > 0 && { images }) }
}

const textOrFileOf = (part: Prompt.UserMessagePart) => (part.type === "text" ? part.text : fileOf(part))

/** What a tool shows the model in the place of its result. The tool has run, so a file that cannot be sent is only named. */
export const contentOfOutput = (parts: ReadonlyArray<Prompt.ToolModelOutputPart>) =>
  contentOf(
    parts.map((part) =>
      Result.getOrElse(
        Result.try(() => textOrFileOf(part)),
        () => Prompt.toolModelOutputToText([part]),
      ),
    ),
  )

const resultsIn = (parts: ReadonlyArray<Prompt.Part>): Array<Row> =>
  parts.flatMap((part) =>
    part.type === "tool-result"
      ? {
          role: "tool",
          callId: part.id,
          name: part.name,
          ...(part.modelOutput ? contentOfOutput(part.modelOutput) : { text: JSON.stringify(part.result) ?? "" }),
          isError: part.isFailure,
        }
      : [],
  )

const rowsOf = (message: Prompt.Message): Array<Row> => {
  if (message.role === "system") return []
  if (message.role === "tool") return resultsIn(message.content)
  if (message.role === "user") return [{ role: "user", ...contentOf(message.content.map(textOrFileOf)) }]
  const text = message.content.map((part) => (part.type === "text" ? part.text : "")).join("")
  const toolCalls = message.content.flatMap((part) =>
    part.type === "tool-call" ? { id: part.id, name: part.name, arguments: part.params } : [],
  )
  return text || toolCalls.length > 0 ? [{ role: "assistant", text, toolCalls }, ...resultsIn(message.content)] : []
}

export const readPrompt = ({ content }: Prompt.Prompt): { system: Array<string>; messages: Array<Row> } => ({
  system: content.flatMap((message) => (message.role === "system" ? message.content : [])),
  messages: content.flatMap(rowsOf),
})
