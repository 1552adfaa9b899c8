import type { Occasion } from "../../services/Sessions.ts"
import { agentInKey } from "../host/conventions.ts"
import { isWake } from "../transcript/heartbeats.ts"
import type { HostTurn } from "../turn/HostTurn.ts"

const unitMinutes: Record<string, number> = { ms: 1 / 60_000, s: 1 / 60, m: 1, h: 60, d: 1440 }

/** As the host reads `heartbeat.every`: a number with no unit is minutes. */
const minutesIn = (every: string) =>
  [...every.toLowerCase().matchAll(/([\d.]+)\s*(ms|[smhd])?/g)].reduce(
    (sum, [, amount, unit = "m"]) => sum + Number(amount) * (unitMinutes[unit] ?? 0),
    0,
  )

/** The agent's heartbeat settings, if it has heartbeats. Once any agent has settings of its own, only those agents do. */
const heartbeatOf = ({ params: { config, agentId = "main" } }: HostTurn) => {
  const { defaults, entries = {} } = config?.agents ?? {}
  const own = entries[agentId]?.heartbeat
  const owner = defaults?.heartbeat?.agentId ?? agentId
  const hasOne = Object.values(entries).some(({ heartbeat }) => heartbeat) ? own : owner.toLowerCase() === agentId
  return hasOne && config?.cron?.enabled !== false ? { ...defaults?.heartbeat, ...own } : undefined
}

const withoutAgent = (key: string) =>
  key
    .trim()
    .toLowerCase()
    .replace(/^agent:[^:]+:/, "")

/** Whether the agent's heartbeats run in this chat. */
export const isHeartbeatChat = (turn: HostTurn): boolean => {
  const { config, sessionKey = "" } = turn.params
  const { session = "main", isolatedSession = false } = heartbeatOf(turn) ?? { isolatedSession: true }
  const wanted = withoutAgent(session) === "main" ? (config?.session?.mainKey ?? "main") : session
  return (
    !isolatedSession &&
    (agentInKey(sessionKey) ? withoutAgent(sessionKey) === withoutAgent(wanted) : sessionKey === "global")
  )
}

/** Heartbeats keep a chat's cache warm only if they send the same start to the same model, and are not skipped for want of a route. */
const warmsChat = (turn: HostTurn) => {
  const { model, params } = turn
  const { lightContext, model: named, target = "owner" } = heartbeatOf(turn) ?? {}
  const { commands, channels = {} } = params.config ?? {}
  const hasRoute = target !== "owner" || Boolean(commands?.ownerAllowFrom?.length) || Object.keys(channels).length > 0
  const isSameModel = !named?.trim() || named.trim().toLowerCase() === `${model.provider}/${model.id}`.toLowerCase()
  return isHeartbeatChat(turn) && !lightContext && isSameModel && hasRoute
}

export const occasionOf = (turn: HostTurn): Occasion => {
  const { trigger, transcriptPrompt, inputProvenance } = turn.params
  if (trigger === "memory") return { isBackground: true, passing: "flush" }
  const isHeartbeat =
    trigger === "heartbeat" ||
    inputProvenance?.sourceTool === "heartbeat" ||
    (trigger !== "user" && isWake(transcriptPrompt))
  const heartbeat = (isHeartbeat || warmsChat(turn)) && heartbeatOf(turn)
  return {
    isBackground: isHeartbeat || (trigger !== undefined && /^(cron|event)$/.test(trigger)),
    passing: isHeartbeat ? "heartbeat" : undefined,
    heartbeatMinutes: (heartbeat && minutesIn(heartbeat.every ?? "30m")) || undefined,
  }
}
