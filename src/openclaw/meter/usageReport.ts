import { isUsedUp, type Quota } from "../../domain/account/Quota.ts"
import { adviceOn } from "./advice.ts"
import { accountReport } from "./chatReport.ts"
import { amountIn, isOnSubscription, type LedgerLine, type Total, totalOf, unitOf } from "./LedgerLine.ts"
import * as words from "./words.ts"

// What `openclaw copilot usage` prints. Days and periods are in UTC, as GitHub's are.

export interface Period {
  readonly from: Date
  readonly to: Date
}

const dayMillis = 86_400_000

/** The month that ends at the reset. Where GitHub names none, the calendar month. */
export const periodOf = (resetsAt: Date | undefined, now: Date): Period => {
  const to = resetsAt && resetsAt > now ? resetsAt : new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() + 1))
  const from = new Date(to)
  from.setUTCMonth(to.getUTCMonth() - 1)
  // The month before may lack that day, and then ends the period on its last.
  if (from.getUTCDate() !== to.getUTCDate()) from.setUTCDate(0)
  return { from, to }
}

/**
 * At the account's average since the period began, taken over a day at least. Undefined if it lasts until the reset.
 */
const runOutDate = (quota: Quota | undefined, { from, to }: Period, now: Date) => {
  if (!quota?.allowance || quota.pool?.mayGoOn === false) return undefined
  const { used, left } = quota.allowance
  const elapsed = Math.max(dayMillis, now.getTime() - from.getTime())
  const at = now.getTime() + (left / used) * elapsed
  return at < to.getTime() ? new Date(at) : undefined
}

export type AgentLine = LedgerLine & { readonly agent: string }

export const usageOf = (all: ReadonlyArray<AgentLine>, quota: Quota | undefined, period: Period, now: Date) => {
  const lines = all.filter(isOnSubscription)
  const unit = quota?.unit ?? unitOf(lines) ?? "credits"
  const by = <Names extends Record<string, string>>(namesOf: (line: AgentLine) => Names) =>
    [...Map.groupBy(lines, (line) => JSON.stringify(namesOf(line))).values()]
      .flatMap((group) => (group[0] ? { ...namesOf(group[0]), ...totalOf(group) } : []))
      .toSorted((a, b) => amountIn(unit, b) - amountIn(unit, a))
  return {
    period,
    unit,
    account: quota,
    runsOutAt: runOutDate(quota, period, now),
    total: totalOf(lines),
    advice: adviceOn(lines, unit),
    byDay: by(({ at }) => ({ day: at.toISOString().slice(0, 10) })).toSorted((a, b) => a.day.localeCompare(b.day)),
    byModel: by(({ model }) => ({ model })),
    byKind: by(({ kind }) => ({ kind })),
    byKindAndModel: by(({ kind, model }) => ({ kind, model })),
    byAgent: by(({ agent }) => ({ agent })),
  }
}

type Usage = ReturnType<typeof usageOf>

const barWidth = 20

const table = <Row extends Total>(title: string, rows: Array<Row>, nameOf: (row: Row) => string, usage: Usage) => {
  const { unit, total } = usage
  const most = Math.max(...rows.map((row) => amountIn(unit, row)))
  const cells = rows.map((row) => {
    const amount = amountIn(unit, row)
    return {
      name: nameOf(row),
      figure: row.unreported === row.calls ? "?" : words.number(amount),
      share: words.percent(amount && amount / amountIn(unit, total)),
      bar: "█".repeat(amount && Math.ceil((barWidth * amount) / most)),
    }
  })
  const widthOf = (column: "name" | "figure") => Math.max(...cells.map((cell) => cell[column].length))
  const [names, figures] = [widthOf("name"), widthOf("figure")]
  return [
    "",
    title,
    ...cells.map(({ name, figure, share, bar }) =>
      `  ${name.padEnd(names)}  ${figure.padStart(figures)}  ${share.padStart(4)}  ${bar}`.trimEnd(),
    ),
  ]
}

const paceOf = ({ account, runsOutAt }: Pick<Usage, "account" | "runsOutAt">) => {
  if (!account?.allowance) return []
  if (isUsedUp(account)) return "The allowance is used up."
  return runsOutAt ? `At this pace it runs out on ${words.day(runsOutAt)}.` : "At this pace it lasts until the reset."
}

/** The account, and whether its allowance lasts the period. */
export const accountAndPace = (quota: Quota, now: Date): Array<string> =>
  [
    accountReport(quota),
    paceOf({ account: quota, runsOutAt: runOutDate(quota, periodOf(quota.resetsAt, now), now) }),
  ].flat()

/** With `inChat` it has no columns, which a phone would wrap. */
export const usageText = (usage: Usage, accountError: string | undefined, inChat = false): string => {
  const { period, unit, account, total, byAgent } = usage
  const head = [
    `Billing period: ${words.day(period.from)} to ${words.day(period.to)}`,
    account ? accountReport(account) : `The account cannot be read. ${accountError}`,
    paceOf(usage),
    `Counted here: ${words.spent(total, unit)}`,
    usage.advice.length > 0 ? ["", ...usage.advice] : [],
  ]
  const byKind = usage.byKindAndModel.map((row) => `${row.kind} on ${row.model}: ${words.spent(row, unit)}`)
  if (inChat) return [...head, total.calls > 0 ? ["", ...byKind] : []].flat().join("\n")
  const tables = [
    table("By kind of turn", usage.byKindAndModel, ({ kind, model }) => `${kind} on ${model}`, usage),
    table("By model", usage.byModel, ({ model }) => model, usage),
    byAgent.length > 1 ? table("By agent", byAgent, ({ agent }) => agent, usage) : [],
    table("By day", usage.byDay, ({ day }) => day, usage),
  ]
  return [...head, ...(total.calls > 0 ? tables : [])].flat().join("\n")
}
