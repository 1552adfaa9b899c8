// Why each place differs, where whole turns are compared. `-` is a place that ours lacks, `+` one that only ours has,
// and `~` one with another value. docs/parity.md gives each reason, and a place that is not here fails the test.

const each = (prefixes, names) => prefixes.flatMap((prefix) => names.map((name) => `${prefix}${name}`))

const lastReply = ["lastAssistant", "currentAttemptAssistant", "currentAttemptCompletedAssistant"]

export const reasons = {
  "The runtime builds the request. It leaves `tool_choice` at the server's default, and moves a schema's limits into its description.":
    ["- request.*.tool_choice"],
  "The prompt comes with the date and time, and without the host's list of running commands and sub-agents, which the host does not export.":
    ["~ request.*.user.*.content", "- request.*.user.*"],
  "A reply's row lacks the provider's id for it.": [
    "- rows.assistant.*.responseId",
    ...lastReply.map((name) => `- result.${name}.responseId`),
  ],
  "A reply's row has the model's encrypted reasoning, so that a restart sends the same bytes.": [
    "+ rows.assistant.*.copilotOrigin",
  ],
  "A call through tool search has no row of its own, so a reloaded chat shows only the `tool_call`.": ["- rows.custom"],
  "The plugin stores its own rows, each under a key, and tells the host so.": [
    ...each(["+ rows.assistant.*.", "+ rows.toolResult.*."], ["idempotencyKey"]),
    ...each(
      ["+ result."],
      ["assistantTranscriptOwned", "assistantTranscriptIdempotencyKey", "contextEngineTerminalAnchor"],
    ),
    ...each(
      ["+ events.lifecycle end.*.", "+ events.lifecycle end.*.terminalReceipt."],
      ["assistantTranscriptIdempotencyKey"],
    ),
    "+ events.chat final.*.message.__openclaw",
    ...lastReply.map((name) => `- result.${name}.__openclaw`),
  ],
  "A call that fails or is stopped leaves no empty reply behind. The attempt reports the failure, in the endpoint's own words.":
    [
      "- rows.assistant",
      ...each(["- result."], [...lastReply, "assistantTurns", "terminal.failure"]),
      ...each(["+ result."], ["attemptUsage", "terminal.error", "terminal.source"]),
      ...each(["~ result."], ["terminal.kind", "messagesSnapshot"]),
      ...each(["~ events.lifecycle finishing.*.", "~ events.lifecycle error.*."], ["error"]),
      ...each(["- events.lifecycle finishing.*.", "- events.lifecycle error.*."], ["errorObservation"]),
      "~ events.lifecycle fallback_step.*.fallbackStepFromFailureDetail",
      "~ events.chat error.*.errorMessage",
    ],
  "`/context` counts this plugin's prompt, and its report has no hashes, limits or figures for the current turn.": [
    ...each(["~ result.systemPromptReport.systemPrompt."], ["chars", "projectContextChars", "nonProjectContextChars"]),
    ...each(
      ["- result.systemPromptReport."],
      ["bootstrapMaxChars", "bootstrapTotalMaxChars", "bootstrapTruncation", "currentTurn", "sandbox.mode"],
    ),
    ...each(["- result.systemPromptReport."], ["skills.hash", "systemPrompt.hash"]),
    ...each(["- result.systemPromptReport.tools.entries.*."], ["schemaHash", "summaryHash"]),
  ],
  "The result and the last events lack what the built-in loop notes for itself, such as its budget and its liveness.": [
    "~ result.agentHarnessId",
    ...each(["- result."], ["sessionFileUsed", "promptCache", "contextBudgetStatus", "setTerminalLifecycleMeta"]),
    ...each(["- result."], ["lastAssistantTextMessageIndex", "providerRetryMaxDelayMs", "bridgeCalls"]),
    ...each(
      ["- result."],
      ["currentAttemptReplayMetadata", "attemptUsage.cost", "lastToolError.validationErrorSummary"],
    ),
    ...each(["- events.lifecycle finishing.*."], ["livenessState", "replayInvalid"]),
    "- events.lifecycle error.*.livenessState",
    "- events.tool result.*.toolErrorSummary",
  ],
  "Clients hear which model runs once an attempt, not once a call, and get the words before a tool call in one piece.":
    [
      ...each(["~ events.lifecycle model.*."], ["provider", "model"]),
      "- events.lifecycle model.*",
      "- events.item preamble update",
    ],
  "Each turn's cost is sent as the agent event `copilot.cost`.": ["+ events.copilot.cost"],
}
