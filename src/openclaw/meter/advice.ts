import type { Unit } from "../../domain/account/Quota.ts"
import { longLife, minutesBetween, shortLife } from "../../domain/cache/Rhythm.ts"
import { amountIn, type LedgerLine, totalOf } from "./LedgerLine.ts"
import * as words from "./words.ts"

// What would have saved money in the period, by its own calls. A heartbeat that keeps its chat's cache warm may pay for itself.

/** From this share on, a kind of background turn gets a line of its own. */
const costlyShare = 0.2

/** The longest interval that keeps Claude's cache warm. */
const longestInterval = longLife - 5

/** What a call would have cost besides, had it found nothing in Claude's cache. The weights are Anthropic's price ratios. */
const costOfMiss = ({ usage, billed, cacheMinutes }: LedgerLine) => {
  if (!usage || billed?.unit !== "credits" || cacheMinutes !== longLife) return 0
  const weight = usage.input + 0.1 * usage.cacheRead + 2 * usage.cacheWrite + 5 * usage.output
  return weight && (billed.amount / weight) * (1.15 * usage.cacheRead - 0.75 * usage.cacheWrite)
}

/** What these heartbeats have saved the turns of their chats, which would otherwise have come to a cold cache. */
const savedBy = (beats: ReadonlyArray<LedgerLine>, lines: ReadonlyArray<LedgerLine>) => {
  const chats = new Set(beats.map(({ chat }) => chat))
  const turns = lines.filter(({ kind, chat, model }) => kind === "chat" && chats.has(chat) && model === beats[0]?.model)
  const saved = [...Map.groupBy(turns, ({ chat }) => chat).values()].flatMap((calls) =>
    calls.filter(
      ({ at }, index) => index > 0 && minutesBetween(calls[index - 1]?.at.getTime(), at.getTime()) > longLife,
    ),
  )
  return Math.max(
    0,
    saved.reduce((sum, call) => sum + costOfMiss(call), 0),
  )
}

/** The usual time from one heartbeat of a chat to the next. */
const intervalOf = (beats: ReadonlyArray<LedgerLine>) => {
  const pauses = [...Map.groupBy(beats, ({ chat }) => chat).values()]
    .flatMap((calls) => calls.map(({ at }, index) => minutesBetween(calls[index - 1]?.at.getTime(), at.getTime())))
    .filter((pause) => pause > shortLife)
    .toSorted((a, b) => a - b)
  return pauses[Math.floor(pauses.length / 2)]
}

const onHeartbeats = (beats: ReadonlyArray<LedgerLine>, lines: ReadonlyArray<LedgerLine>, unit: Unit) => {
  const [cost, saved, interval] = [amountIn(unit, totalOf(beats)), savedBy(beats, lines), intervalOf(beats)]
  const about = (amount: number) => `about ${words.amount(Math.round(amount), unit)}`
  const longer =
    interval && interval < 0.8 * longestInterval
      ? [
          `With heartbeat.every at ${longestInterval}m they would have cost ${about(cost * (1 - interval / longestInterval))} less.`,
        ]
      : []
  if (saved > cost / 2)
    return [`They kept the chat's cache warm, which saved ${about(saved)}. Leave them on its model.`, ...longer]
  const most = words.amount(Math.round(cost - saved), unit)
  return [`A cheaper model (agents.defaults.heartbeat.model) would have saved up to ${most}.`, ...longer]
}

/** After OpenClaw 2026.9.6 a heartbeat is an automation like any other. */
const onAutomations = ["Give each a cheaper model, or a longer interval. `openclaw cron list` shows them."]

export const adviceOn = (lines: ReadonlyArray<LedgerLine>, unit: Unit): Array<string> => {
  const background = lines.filter(({ kind }) => kind === "heartbeat" || kind === "cron")
  return [
    ...Map.groupBy(background, ({ kind, model }) => `${kind === "cron" ? "Automations" : "Heartbeats"} on ${model}`),
  ].flatMap(([what, calls]) => {
    const share = amountIn(unit, totalOf(calls)) / amountIn(unit, totalOf(lines))
    if (!(share >= costlyShare)) return []
    const warms = calls[0]?.kind === "heartbeat" || savedBy(calls, lines) > 0
    return [
      `${what} took ${words.percent(share)} of that, in ${words.counted(calls.length, "call")}.`,
      ...(warms ? onHeartbeats(calls, lines, unit) : onAutomations),
    ]
  })
}
