import { deflateRawSync, inflateRawSync } from "node:zlib"
import { imagesOf, type Message } from "./Message.ts"

/** A stored group of rows as the model was sent it: before any masking. */
export interface Remembered {
  /** How many rows the transcript has for it. */
  readonly rows: number
  readonly messages: ReadonlyArray<Message>
  /** Of a prompt whose turn may yet go on. */
  readonly context?: string | undefined
}

const overhead = 300
const groupsPerPack = 8
/** To compress a larger group, such as one with an image, would block the process for little gain. */
const largestPacked = 2 ** 16

const sizeOf = ({ messages, context = "" }: Remembered) =>
  messages.reduce(
    (sum, message) =>
      sum +
      overhead +
      message.text.length +
      imagesOf(message).reduce((bytes, { data }) => bytes + data.length, 0) +
      (message.role === "assistant" ? JSON.stringify([message.toolCalls, message.origin]).length : 0),
    context.length,
  )

/** A tool's details are the app's own, need not be JSON, and are never sent. */
const withoutDetails = ({ messages, ...rest }: Remembered): Remembered => ({
  ...rest,
  messages: messages.map((message) => (message.role === "tool" ? { ...message, details: undefined } : message)),
})

type Groups = Array<[string, Remembered]>

// The copy lets go of the much larger buffer that zlib's result is a part of.
const pack = (groups: Groups) => new Uint8Array(deflateRawSync(JSON.stringify(groups), { level: 1 }))
const unpack = (packed: Uint8Array): Groups => JSON.parse(inflateRawSync(packed).toString())

/** One conversation's groups, by name. Only a rebuild reads them, so until then they are kept compressed. */
export const makePackedGroups = () => {
  const packs: Array<Uint8Array> = []
  let loose = new Map<string, Remembered>()
  let size = 0

  const opened = () => {
    if (packs.length > 0) loose = new Map([...packs.splice(0).flatMap(unpack), ...loose])
    return loose
  }

  return {
    add: (name: string, group: Remembered) => {
      const replaced = loose.get(name)
      size += sizeOf(group) - (replaced ? sizeOf(replaced) : 0)
      loose.set(name, withoutDetails(group))
      const small = [...loose].filter(([, each]) => sizeOf(each) <= largestPacked)
      if (small.length < groupsPerPack) return
      packs.push(pack(small))
      for (const [packed] of small) loose.delete(packed)
    },
    get: (name: string) => opened().get(name),
    edit: (change: (groups: Map<string, Remembered>) => void) => {
      change(opened())
      size = loose.values().reduce((sum, group) => sum + sizeOf(group), 0)
    },
    /** In characters, as if nothing were compressed. */
    size: () => size,
  }
}
