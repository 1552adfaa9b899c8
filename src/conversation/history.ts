import { type History, summaryPassage } from "../domain/History.ts"
import { imagesOf } from "../domain/Message.ts"
import type { Remembered } from "../domain/PackedGroups.ts"
import { groupsOf, type HistoryRow, nameOf, passageOf, uncovered } from "../domain/recall.ts"
import type { Row } from "../domain/Row.ts"
import { makeWindow } from "../domain/Window.ts"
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

/** The newest summary, then the stored rows that it does not cover, the rows that are owed, and the running turn. */
export const historyOf = ({ get, set, memory }: Held, page: Omit<Page, "cursor">, own = noTurn): History => {
  const { summary, unwritten, started } = get()
  const owed = unwritten.flat().map((keyed): HistoryRow => ({ ...keyed, id: "" }))
  const rest = uncovered(summary, page.entries)
  // A summary that was made midway through the running turn ends at one of its own groups.
  const ownAnchor = own.groups.findIndex(({ lines }) => lines.some(({ id }) => id === summary?.entry))
  const ownGroups = withinAllowance(own.groups.slice(ownAnchor + 1))
  const valid = rest || ownAnchor >= 0 ? summary : undefined
  if (summary && !valid) set({ summary: undefined })

  const window = makeWindow({ from: undefined })
  const earlier = ownAnchor >= 0 ? [] : [...(rest ?? page.entries), ...owed]
  for (const line of earlier) if (!own.names.has(nameOf(line))) window.add(line)
  const ownRows = [
    ...ownGroups.flatMap(({ lines }) => lines.map(({ row }) => row)),
    ...(own.unsent ? [own.unsent] : []),
  ]
  window.makeRoomFor(ownRows.flatMap(imagesOf))
  const { entries, entriesLeftOut } = window.result()

  const groups = groupsOf(entries)
  memory.keepOnly(new Set(groups.map(([first]) => nameOf(first))))
  return {
    passages: [
      ...(valid ? [summaryPassage(valid)] : []),
      ...groups.map((group) => passageOf(group, memory.get(nameOf(group[0])), started)),
      ...ownGroups.map(({ lines, sent }) => passageOf(lines, sent)),
    ],
    leftOut: {
      messages: (ownAnchor < 0 ? (page.entriesLeftOut ?? 0) : 0) + entriesLeftOut,
      images: [...entries, ...ownGroups.flatMap(({ lines }) => lines)].reduce(
        (sum, { imagesLeftOut = 0 }) => sum + imagesLeftOut,
        0,
      ),
    },
    summarizable: !page.chosen,
  }
}
