import { createCopilotAgentHarness } from "./harness.ts"
import type { AgentHarnessAttemptResult } from "./host/types.ts"
import type { CopilotAttemptParams } from "./turn/HostTurn.ts"

export { rejectAllPolicy } from "../domain/agent/Permission.ts"
export { probeCopilotAuthShape, probeCopilotCliVersion, probeCopilotHomeWritable } from "./doctor/probes.ts"
export { type CopilotAttemptParams, createCopilotAgentHarness }

/** One attempt on a runtime of its own, which has stopped by the time it returns. For many attempts, keep a harness. */
export const runCopilotAttempt = async (params: CopilotAttemptParams): Promise<AgentHarnessAttemptResult> => {
  const engine = (await import("./engine.ts")).startEngine(undefined, (run) => run())
  try {
    return await engine.runAttempt(params)
  } finally {
    await engine.stop()
  }
}
