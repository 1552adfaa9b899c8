const secondsUntil = (time: number, now: number) => (time > now ? Math.ceil((time - now) / 1000) : undefined)

const unitSeconds: ReadonlyArray<readonly [RegExp, number]> = [
  [/^(ms|milli)/i, 0.001],
  [/^s/i, 1],
  [/^m/i, 60],
  [/^h/i, 3600],
  [/^d/i, 86_400],
  [/^w/i, 604_800],
]

const span = String.raw`(\d{1,9}(?:\.\d{1,9})?) ?((?:millisecond|second|sec|minute|min|hour|hr|day|week)s?|ms|[smhd])(?![a-z])`

/** A span counts only after words that announce a wait. A bare one may be a period, as in "10 per 1 minute". */
const announcedWait = new RegExp(
  String.raw`(?:(?:again|retry|resets?|available) (?:in|after)|wait(?: for)?|retryDelay\W{1,8})(?: about)? ?((?:${span}(?:,? and |, | )?)+)`,
  "i",
)

/** NaN if the text names no time, or one whose zone is unknown. */
const resetTimeIn = (text: string) => {
  const epoch = /(?:ratelimit-reset|resets_at)\W{1,6}(\d{10})/i.exec(text)?.[1]
  const iso = /resets? (?:at|on) (\d{4}-\d\d-\d\d[T ][\d:.]+ ?(?:Z|UTC|[+-]\d\d:?\d\d))/i.exec(text)?.[1]
  // The runtime's own form for a wait of more than a day, in local time.
  const local = /reset on (\w+ \d+, \d{4}) at (\d+:\d+ [AP]M)/.exec(text)?.slice(1).join(" ")
  return epoch ? Number(epoch) * 1000 : Date.parse(iso ?? local ?? "")
}

/** The wait that a server states in words, such as "try again in 1h5m". A date needs `now`. */
export const waitInWords = (text: string, now: number | undefined): number | undefined => {
  const spans = [...(announcedWait.exec(text)?.[1] ?? "").matchAll(new RegExp(span, "gi"))]
  const seconds = spans.reduce(
    (sum, [, count, unit = ""]) => sum + Number(count) * (unitSeconds.find(([name]) => name.test(unit))?.[1] ?? 0),
    Number(/(?:retry_after|resets_in_seconds)\W{1,4}(\d{1,15})/.exec(text)?.[1] ?? 0),
  )
  return Math.ceil(seconds) || (now === undefined ? undefined : secondsUntil(resetTimeIn(text), now))
}

/** `Retry-After` is a number of seconds or a date. */
export const waitInHeaders = (headers: Readonly<Record<string, string>>, now: number): number | undefined => {
  const { "retry-after": after = "", "retry-after-ms": millis } = headers
  const seconds = Number(millis) / 1000 || Number(after)
  if (Number.isNaN(seconds)) return secondsUntil(Date.parse(after), now)
  return seconds > 0 && Number.isFinite(seconds) ? Math.ceil(seconds) : undefined
}
