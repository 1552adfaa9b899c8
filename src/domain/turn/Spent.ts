import { LimitReached } from "../failure/Failure.ts"
import type { AssistantRow } from "../history/Row.ts"

/** What counts toward a turn's limits. Summaries do not, since a long conversation needs them for any turn. */
export type Spent = NonNullable<AssistantRow["spent"]>

export const nothingSpent: Spent = { steps: 0, credits: 0 }

export const addSpent = (a: Spent, b: Spent): Spent => ({ steps: a.steps + b.steps, credits: a.credits + b.credits })

/** What a turn has spent with this reply, as far as its rows tell. */
export const spentWith = (before: Spent, { spent, credits = 0 }: AssistantRow): Spent =>
  spent ?? addSpent(before, { steps: 1, credits })

export interface Budget {
  readonly maxSteps: number
  readonly maxCredits: number
  /** What the user's budget had at the turn's start. */
  readonly creditsLeft: number
  /** By earlier tries that are not among this turn's rows, such as the answer that it is to repair. */
  readonly spent: Spent
}

/** Why a turn that has spent `own` may not call the model again, if it may not. */
export const limitReached = (
  { maxSteps, maxCredits, creditsLeft, spent }: Budget,
  own: Spent,
): LimitReached | undefined => {
  const { steps, credits } = addSpent(spent, own)
  const reached = (limit: LimitReached["limit"], used: number) => new LimitReached({ limit, used, replaySafe: true })
  if (steps >= maxSteps) return reached("maxSteps", maxSteps)
  const limit = credits >= maxCredits ? "maxCreditsPerTurn" : credits >= creditsLeft && "creditsLeft"
  return limit ? reached(limit, Number(credits.toFixed(4))) : undefined
}
