import { note } from "./notes.js"

export const png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="

const tool = (name, execute) => ({
  name,
  label: name,
  description: `The lab's ${name} tool.`,
  parameters: { type: "object", properties: { text: { type: "string" } } },
  execute,
})

/** It stands for a tool that reads from the network, and returns what it is told to. */
const page = {
  ...tool("lab_hidden_page", async (_id, { text, times = 1, suffix = "", details = {} }) => ({
    content: [{ type: "text", text: text.repeat(times) + suffix }],
    details,
  })),
  resultContentSource: "network",
}

export const registerTools = (api) => {
  api.registerTool(
    ({ sessionKey, requesterSenderId, senderIsOwner }) => [
      tool("lab_echo", async (_id, { text }) => {
        note(sessionKey, "echo", { text, sender: requesterSenderId, owner: senderIsOwner })
        return { content: [{ type: "text", text: `echo: ${text}` }], details: {} }
      }),
      tool("lab_picture", async () => {
        return {
          content: [{ type: "text", text: "A picture." }],
          details: { media: { mediaUrls: [`${process.env.OPENCLAW_CLAWHUB_URL}/picture.png`] } },
        }
      }),
      { ...page, name: "lab_page", catalogMode: "direct-only" },
      page,
      tool("lab_fail", async () => {
        throw new Error("The lab is on fire.")
      }),
    ],
    { names: ["lab_echo", "lab_picture", "lab_page", "lab_hidden_page", "lab_fail"] },
  )
  api.registerAgentToolResultMiddleware(
    ({ result }) => {
      const content = result.content.map((part) =>
        part.text ? { ...part, text: part.text.replaceAll("RAW-RESULT", "COOKED-RESULT") } : part,
      )
      return { result: { ...result, content } }
    },
    { runtimes: ["openclaw"] },
  )
}
