import type { CopilotSession } from "@github/copilot-sdk"
import * as Effect from "effect/Effect"
import * as Schedule from "effect/Schedule"
import { mkdir, readFile, rm, writeFile } from "node:fs/promises"
import { join } from "node:path"
import { inRealTime } from "../../../waits/timeLimit.ts"
import { commandOf, processesOf } from "./processes.ts"

// Copilot's own tools can leave a command or a sub-agent running. Neither an abort nor a disconnect ends those.

const running = async ({ rpc }: CopilotSession) =>
  (await rpc.tasks.list()).tasks.filter(({ status }) => status === "running")

/** Says when the model has had its last word and the session still waits for something. It does not for what is detached. */
export const whenWaiting = (session: CopilotSession, then: () => void): void => {
  let rounds = 0
  session.on("assistant.turn_start", () => (rounds += 1))
  session.on("assistant.idle", ({ agentId }) => {
    const before = rounds
    const check = (tasks: Awaited<ReturnType<typeof running>>) =>
      rounds === before && tasks.some((task) => task.type !== "shell" || task.attachmentMode !== "detached") && then()
    if (agentId === undefined) running(session).then(check, () => undefined)
  })
}

/** A sub-agent's commands carry a session id that no event gives, so each command notes its own in `folder`. */
export const noteSessionIds = async ({ rpc }: CopilotSession, folder: string): Promise<void> => {
  const path = join(folder, "note-id.sh")
  await mkdir(folder, { recursive: true, mode: 0o700 })
  await writeFile(path, 'echo "$COPILOT_AGENT_SESSION_ID" >> "${BASH_SOURCE[0]%/*}/ids"\n')
  await rpc.options.update({ shell: { initScripts: [{ path, shell: "bash" }] } })
}

/** The runtime may be frozen. */
const briefly = <A>(request: () => Promise<A>, otherwise: A) =>
  Effect.tryPromise(request).pipe(
    Effect.timeout("1 second"),
    Effect.orElseSucceed(() => otherwise),
  )

/** Ends all that a session has started, and gives its names. It works without the runtime too. */
export const stopBackgroundWork = Effect.fnUntraced(
  function* (session: CopilotSession, folder: string, isAlive: boolean) {
    const noted = yield* briefly(() => readFile(join(folder, "ids"), "utf8"), "")
    const find = Effect.promise(() => processesOf([session.sessionId, ...new Set(noted.match(/^[\w-]{36}$/gm))]))
    const tasks = isAlive ? yield* briefly(() => running(session), []) : []
    const shells = tasks.filter((task) => task.type === "shell")
    const found = yield* find
    const others = [...Map.groupBy(found, (each) => each.session).values()].filter(
      (group) => !group.some(({ pid }) => shells.some((task) => task.pid === pid)),
    )
    const names = yield* Effect.promise(() =>
      Promise.all(others.flatMap(([first]) => (first ? commandOf(first.pid) : []))),
    )

    const signal = (name: NodeJS.Signals, all: typeof found) =>
      Effect.forEach(all, ({ pid }) => Effect.ignore(Effect.try(() => process.kill(pid, name))))
    const untilGone = (look: typeof find) =>
      Effect.repeat(look, { until: (left) => left.length === 0, times: 20, schedule: Schedule.spaced(25) })
    yield* signal("SIGTERM", found)
    yield* briefly(() => Promise.allSettled(tasks.map(({ id }) => session.rpc.tasks.cancel({ id }))), [])
    if (found.length > 0) {
      yield* untilGone(find)
      yield* untilGone(Effect.tap(find, (left) => signal("SIGKILL", left)))
    }
    const files = [folder, ...shells.flatMap(({ logPath }) => logPath ?? [])]
    yield* Effect.promise(() => Promise.allSettled(files.map((path) => rm(path, { recursive: true }))))
    return [...tasks.map((task) => (task.type === "shell" ? task.command : task.description)), ...names].filter(Boolean)
  },
  // A process takes real time to end, whatever clock a test has.
  inRealTime,
)
