// When a conversation's calls come, and so which lifetime of the provider's cache pays. Lifetimes are in minutes.

export const cacheRetentions = ["none", "short", "long"] as const
export type CacheRetention = (typeof cacheRetentions)[number]

export const [shortLife, longLife] = [5, 60]

/** After this long a model's cache is surely cold. GitHub keeps OpenAI's for a day, and other servers do not say. */
export const coldAfter = (model: string): number => (/claude/i.test(model) ? longLife : 24 * 60)

export const minutesBetween = (from: number | undefined, to: number): number => (to - (from ?? to)) / 60_000

/** A row's time. A passing row belongs to a run that later requests leave out, such as a silent heartbeat. */
export interface Beat {
  readonly at: number | undefined
  readonly isPrompt: boolean
  readonly isPassing: boolean
}

export interface Rhythm {
  readonly lastAt?: number | undefined
  /** Of the last row that is kept. */
  readonly lastKeptAt?: number | undefined
  /** Ahead of each of the newest prompts that are kept. */
  readonly pauses: ReadonlyArray<number>
  /** The longest pause since the last passing row. */
  readonly longestAlone: number
}

export const noRhythm: Rhythm = { pauses: [], longestAlone: 0 }

const pausesKept = 20

export const withBeat = (rhythm: Rhythm, { at, isPrompt, isPassing }: Beat): Rhythm => {
  if (at === undefined) return rhythm
  if (isPassing) return { ...rhythm, lastAt: at, longestAlone: 0 }
  const { lastAt, lastKeptAt, pauses, longestAlone } = rhythm
  return {
    lastAt: at,
    lastKeptAt: at,
    pauses: isPrompt && lastKeptAt ? [...pauses, minutesBetween(lastKeptAt, at)].slice(-pausesKept) : pauses,
    longestAlone: Math.max(longestAlone, minutesBetween(lastAt, at)),
  }
}

/** As shares of the input's price. No list that we have seen has the price of the long write. */
const [read, shortWrite, longWrite] = [0.1, 1.25, 2]
/** What a turn adds to a request, which is written however warm the cache is. */
const newShare = 0.05

const costOf = (pauses: ReadonlyArray<number>, life: number, write: number) =>
  pauses.reduce((sum, pause) => sum + (pause < life ? read + newShare * write : write), 0)

/** Whether the long lifetime pays. Heartbeats that are set up may still be skipped, which a longer pause shows. */
export const wantsLongLife = ({ pauses, longestAlone }: Rhythm, heartbeatMinutes = Infinity): boolean =>
  heartbeatMinutes < longLife && longestAlone < longLife
    ? heartbeatMinutes >= shortLife
    : costOf(pauses, longLife, longWrite) < costOf(pauses, shortLife, shortWrite)
