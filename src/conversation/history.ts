import { coldAfter, minutesBetween, noRhythm, withBeat } from "../domain/cache/Rhythm.ts"
import { trimAt } from "../domain/cache/trim.ts"
import { type History, summaryPassage } from "../domain/history/History.ts"
import { imagesOf, withoutOrigin } from "../domain/history/Message.ts"
import type { Remembered } from "../domain/history/PackedGroups.ts"
import { groupsOf, type HistoryRow, nameOf, passageOf, uncovered } from "../domain/history/passages.ts"
import type { Row } from "../domain/history/Row.ts"
import { makeWindow } from "../domain/history/Window.ts"
import type { Page } from "../services/Transcript.ts"
import type { Held } from "./Held.ts"

/** A group of the running turn. */
export interface OwnGroup {
  readonly lines: ReadonlyArray<HistoryRow>
  readonly sent: Remembered
}

/** The running turn's part in a history. */
export interface OwnPart {
  /** The ids and keys of all its rows, which the transcript may or may not have yet. */
  readonly names: ReadonlySet<string>
  readonly groups: ReadonlyArray<OwnGroup>
  /** The prompt, if it is still to be sent. */
  readonly unsent: Row | undefined
  /** The time of its prompt. */
  readonly at?: number | undefined
}

const noTurn: OwnPart = { names: new Set(), groups: [], unsent: undefined }

/** If the running turn alone has too many images, the oldest that its tools returned become notes. The user's stay. */
const withinAllowance = (groups: ReadonlyArray<OwnGroup>): Array<OwnGroup> => {
  const lines = groups.flatMap((group) => group.lines)
  const results = lines.filter(({ row }) => row.role === "tool" && imagesOf(row).length > 0)
  const window = makeWindow(
    { from: undefined },
    lines.flatMap(({ row }) => (row.role === "user" ? imagesOf(row) : [])),
  )
  for (const line of results) window.add(line)
  const { entries } = window.result()
  const trimmed = new Map(results.slice(results.length - entries.length).map((line, index) => [line, entries[index]]))
  return groups.map((group) => ({ ...group, lines: group.lines.map((line) => trimmed.get(line) ?? line) }))
}

/** `afterCold` names each kept row that was the first since the provider's cache had gone cold. */
const pausesIn = (lines: ReadonlyArray<HistoryRow>, passing: Page["passing"], coldMinutes: number, now?: number) => {
  const afterCold = new Set<string>()
  let [rhythm, isCold] = [noRhythm, false]
  const isColdAt = (at: number | undefined) => at !== undefined && minutesBetween(rhythm.lastAt, at) > coldMinutes
  for (const line of lines) {
    const [isPrompt, isPassing] = [line.row.role === "user", passing?.has(line.id) === true]
    isCold ||= isPrompt && isColdAt(line.at)
    if (isCold && !isPassing) isCold = !afterCold.add(nameOf(line))
    rhythm = withBeat(rhythm, { at: line.at, isPrompt, isPassing })
  }
  return { rhythm, afterCold, endsCold: isCold || isColdAt(now) }
}

/** The newest summary, then the stored rows that it does not cover, the rows that are owed, and the running turn. */
export const historyOf = (
  { get, set, memory, isBorrowed }: Held,
  page: Omit<Page, "cursor">,
  model = "auto",
  own = noTurn,
): History => {
  const { summary, unwritten, started, chosen, originsRefusedAt } = get()
  const owed = unwritten.flat().map((keyed): HistoryRow => ({ ...keyed, id: "" }))
  const rest = uncovered(summary, page.entries)
  // A summary that was made midway through the running turn ends at one of its own groups.
  const ownAnchor = own.groups.findIndex(({ lines }) => lines.some(({ id }) => id === summary?.entry))
  const ownGroups = withinAllowance(own.groups.slice(ownAnchor + 1))
  const valid = rest || ownAnchor >= 0 ? summary : undefined
  if (summary && !valid) set({ summary: undefined })

  const window = makeWindow({ from: undefined })
  const earlier = (ownAnchor >= 0 ? [] : [...(rest ?? page.entries), ...owed]).filter(
    (line) => !own.names.has(nameOf(line)),
  )
  const coldMinutes = coldAfter((model.trim().toLowerCase() === "auto" && chosen?.model) || model)
  const { rhythm, afterCold, endsCold } = pausesIn(earlier, page.passing, coldMinutes, own.at)
  const sendable = (line: HistoryRow): HistoryRow =>
    originsRefusedAt !== undefined && (line.at ?? 0) <= originsRefusedAt
      ? { ...line, row: withoutOrigin(line.row) }
      : line
  for (const line of earlier) if (!page.passing?.has(line.id)) window.add(sendable(line))
  const ownRows = [
    ...ownGroups.flatMap(({ lines }) => lines.map(({ row }) => row)),
    ...(own.unsent ? [own.unsent] : []),
  ]
  window.makeRoomFor(ownRows.flatMap(imagesOf))
  const { entries, entriesLeftOut } = window.result()

  const groups = groupsOf(entries)
  memory.keepOnly(new Set(groups.map(([first]) => nameOf(first))))
  const stored = groups.map((group, at) =>
    passageOf(group, memory.get(nameOf(group[0])), started, groups[at + 1]?.[0].row),
  )
  const cold = groups.flatMap(([first], at) => (afterCold.has(nameOf(first)) ? at : []))
  // Whoever has chosen the entries has also chosen how much of them.
  const trimmed = trimAt(stored, page.chosen ? [] : endsCold ? [...cold, stored.length] : cold)
  return {
    rhythm,
    passages: [
      ...(valid ? [summaryPassage(valid)] : []),
      ...trimmed.passages,
      ...ownGroups.map(({ lines, sent }) => passageOf(lines.map(sendable), sent)),
    ],
    leftOut: {
      messages: (ownAnchor < 0 ? (page.entriesLeftOut ?? 0) : 0) + entriesLeftOut,
      images: [...entries, ...ownGroups.flatMap(({ lines }) => lines)].reduce(
        (sum, { imagesLeftOut = 0 }) => sum + imagesLeftOut,
        trimmed.images,
      ),
    },
    summarizable: !page.chosen && !isBorrowed,
  }
}
