import type { CopilotSession } from "@github/copilot-sdk"

// Copilot's own tools can leave a command or a sub-agent running. Neither an abort nor a disconnect ends those.

const running = async ({ rpc }: CopilotSession) =>
  (await rpc.tasks.list()).tasks.filter(({ status }) => status === "running")

export const endBackgroundWork = async (session: CopilotSession): Promise<void> => {
  const tasks = await running(session).catch(() => [])
  await Promise.allSettled(tasks.map(({ id }) => session.rpc.tasks.cancel({ id })))
}

/**
 * A session is not idle while a command runs, and one such as a server never ends. So once the model has had its last
 * word, this says that the run is over. A sub-agent is waited for, since the model then goes on with its report.
 */
export const whenOnlyCommandsRun = (session: CopilotSession, then: () => void): void => {
  let rounds = 0
  session.on("assistant.turn_start", () => (rounds += 1))
  session.on("assistant.idle", ({ agentId }) => {
    const before = rounds
    const check = (tasks: ReadonlyArray<{ readonly type: string }>) =>
      rounds === before && tasks.length > 0 && tasks.every(({ type }) => type === "shell") && then()
    if (agentId === undefined) running(session).then(check, () => undefined)
  })
}
