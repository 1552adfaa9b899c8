import type { Row } from "../history/Row.ts"

// A user's message is sent with the time of its row. The runtime's own time is stored nowhere, so the wire takes it out.

const toTheSecond = (at: number) => new Date(at).toISOString().replace(/\.\d+Z$/, "Z")

const isTime = (at: number | undefined): at is number => at !== undefined && Math.abs(at) < 8e15

export const stamped = <A extends Pick<Row, "text">>(message: A, at: number | undefined): A =>
  isTime(at)
    ? { ...message, text: `<current_datetime>${toTheSecond(at)}</current_datetime>\n\n${message.text}` }
    : message

const ours = String.raw`<current_datetime>([\dT:-]{19}Z)</current_datetime>`
const theirs = String.raw`<current_datetime>([\dT:-]{19}\.\d+[\dZ:+-]+)</current_datetime>\n\n`
const toolsNotice = String.raw`(?:<tools_changed_notice>[^<]*</tools_changed_notice>\n\n)*`

const ourStamp = new RegExp(ours)
const leadingStamp = new RegExp(`^${ours}(\n\n|$)`)
const addedAhead = new RegExp(`${theirs}${toolsNotice}(?=${ours})`, "g")
const addedAfter = /\n\n<system_reminder>\nThe user mentioned images [^<]*<\/system_reminder>/g

export const timeIn = (text: string): number | undefined => Date.parse(ourStamp.exec(text)?.[1] ?? "") || undefined

export const withoutStamp = (text: string): string => text.replace(leadingStamp, "")

/** A stamped message without what only a live session adds to it. `onTime` is given the runtime's time, which is local. */
export const asStamped = (text: string, onTime: (local: string) => void): string => {
  const bare = text.replace(addedAhead, (_, local: string) => (onTime(local), ""))
  // The runtime trims the end of some messages, and not of others.
  return leadingStamp.test(bare) ? bare.replace(addedAfter, "").trimEnd() : bare
}
