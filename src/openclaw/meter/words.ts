import { type Allowance, shareUsed, type Unit } from "../../domain/account/Quota.ts"
import { amountIn, type Total } from "./LedgerLine.ts"

const numbers = new Intl.NumberFormat("en-US", {
  maximumFractionDigits: 2,
  maximumSignificantDigits: 2,
  roundingPriority: "morePrecision",
})
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumFractionDigits: 1 })
const days = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", year: "numeric", timeZone: "UTC" })

export const number = (amount: number): string => numbers.format(amount)
export const tokens = (count: number): string => compact.format(count).replace("K", "k")
export const day = (date: Date): string => days.format(date)

/** Rounded down, so that it says 100% only when it is. */
export const percent = (share: number): string => `${Math.floor(share * 100 + 1e-9)}%`

export const counted = (amount: number, thing: string): string =>
  `${number(amount)} ${thing}${number(amount) === "1" ? "" : "s"}`

export const amount = (count: number, unit: Unit | undefined): string =>
  counted(count, unit === "credits" ? "credit" : "premium request")

/** A total in each unit that it has. Calls with no figure are named, and never guessed at. */
export const spent = (total: Total, unit: Unit | undefined): string => {
  if (total.calls === total.unreported) return total.calls === 0 ? "nothing reported" : "not reported by GitHub"
  const units = (["credits", "premium-requests"] as const).filter((each) => amountIn(each, total) > 0)
  const figures = (units.length > 0 ? units : [unit ?? "credits"]).map((each) => amount(amountIn(each, total), each))
  const rest = total.unreported > 0 ? `, plus ${counted(total.unreported, "call")} with no figure` : ""
  return figures.join(" and ") + rest
}

export const used = (allowance: Allowance, unit: Unit | undefined): string =>
  `${number(allowance.used)} of ${amount(allowance.allowed, unit)} used (${percent(shareUsed(allowance))})`

export const resets = (resetsAt: Date | undefined): string => (resetsAt ? `, resets ${day(resetsAt)}` : "")

export const left = (allowance: Allowance, unit: Unit | undefined, resetsAt: Date | undefined): string =>
  `${amount(allowance.left, unit)}${resets(resetsAt)}`
