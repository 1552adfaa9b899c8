import { note } from "./notes.js"

const onToolCall = ({ toolName, params: { text } }) => {
  if (toolName !== "lab_echo") return undefined
  if (text === "block me") return { block: true, blockReason: "The lab says no." }
  if (text === "rewrite me") return { params: { text: "rewritten" } }
  return text === "approve me" ? { requireApproval: { title: "Echo", description: "May it echo?" } } : undefined
}

const reactions = {
  before_prompt_build: ({ prompt }) => ({
    ...(prompt.includes("[add context]") && { prependContext: "HOOK-CONTEXT", appendSystemContext: "HOOK-SYSTEM" }),
    ...(prompt.includes("[only read]") && { toolsAllow: ["read"] }),
  }),
  before_tool_call: onToolCall,
  llm_input: () => undefined,
  llm_output: () => undefined,
  agent_end: () => undefined,
  after_tool_call: () => undefined,
  before_compaction: () => undefined,
  after_compaction: () => undefined,
}

export const registerHooks = (api) => {
  for (const [name, react] of Object.entries(reactions)) {
    api.on(name, (event, { sessionKey }) => {
      const { toolName, success, usage, assistantTexts } = event
      note(sessionKey, name, { toolName, success, usage, assistantTexts, history: event.historyMessages?.length })
      if (name === "after_tool_call") note(sessionKey, "tool result", { text: JSON.stringify(event).slice(0, 20_000) })
      return react(event)
    })
  }
  if (api.pluginConfig.gates) {
    api.on("before_agent_run", ({ prompt }) =>
      prompt.includes("FORBIDDEN") ? { outcome: "block", reason: "test", message: "Not here." } : { outcome: "pass" },
    )
    api.on("before_agent_finalize", ({ lastAssistantMessage }) =>
      lastAssistantMessage === "rough draft" ? { action: "revise", reason: "POLISH-IT" } : undefined,
    )
  }
  api.on("tool_result_persist", ({ message }) =>
    JSON.stringify(message.content).includes("PRIVATE-RESULT")
      ? { message: { ...message, content: [{ type: "text", text: "withheld" }] } }
      : undefined,
  )
  api.on("before_message_write", ({ message }) =>
    message.role === "assistant" && JSON.stringify(message.content).includes("DO-NOT-STORE")
      ? { block: true }
      : undefined,
  )
}
