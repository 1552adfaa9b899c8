import { type Conversation, keyOf } from "./Binding.ts"
import { imagesOf, type Message } from "./Message.ts"

/** A stored group of rows as the model was sent it: before any masking, and with the prompt's context. */
export interface Remembered {
  /** How many rows the transcript has for it. */
  readonly rows: number
  readonly messages: ReadonlyArray<Message>
}

/** One conversation's groups, each named by the id of its first entry, or by its key while it is not stored. */
export interface Recollection {
  readonly get: (name: string) => Remembered | undefined
  readonly set: (name: string, remembered: Remembered) => void
  readonly rename: (key: string, id: string) => void
  readonly keepOnly: (names: ReadonlySet<string>) => void
  /** For when a provider refuses what it once sent us, such as reasoning that another account encrypted. */
  readonly forgetOrigins: () => void
}

export interface Memory {
  /** A new `epoch` starts afresh. */
  readonly of: (conversation: Conversation, epoch: string | undefined) => Recollection
  readonly forget: (conversation: Conversation) => void
}

const overhead = 300

const sizeOf = (remembered: Remembered | undefined) =>
  (remembered?.messages ?? []).reduce(
    (sum, message) =>
      sum +
      overhead +
      message.text.length +
      imagesOf(message).reduce((bytes, { data }) => bytes + data.length, 0) +
      (message.role === "assistant" ? JSON.stringify([message.toolCalls, message.origin]).length : 0),
    0,
  )

/** Past `capacity` characters, the conversations that have been idle longest are forgotten. */
export const makeMemory = (capacity = 128 * 2 ** 20): Memory => {
  const conversations = new Map<
    string,
    { readonly epoch: string | undefined; readonly groups: Map<string, Remembered> }
  >()
  let size = 0

  const drop = (key: string) => {
    for (const group of conversations.get(key)?.groups.values() ?? []) size -= sizeOf(group)
    conversations.delete(key)
  }

  const of: Memory["of"] = (conversation, epoch) => {
    const key = keyOf(conversation)
    if (conversations.get(key)?.epoch !== epoch) drop(key)
    const groups = () => conversations.get(key)?.groups ?? new Map<string, Remembered>()

    const remove = (name: string) => {
      size -= sizeOf(groups().get(name))
      groups().delete(name)
    }

    const set: Recollection["set"] = (name, remembered) => {
      const own = groups()
      size += sizeOf(remembered) - sizeOf(own.get(name))
      conversations.delete(key)
      conversations.set(key, { epoch, groups: own.set(name, remembered) })
      for (const idlest of conversations.keys()) {
        if (size <= capacity) break
        drop(idlest)
      }
    }
    return {
      set,
      get: (name) => groups().get(name),
      rename: (from, to) => {
        const group = groups().get(from)
        remove(from)
        if (group) set(to, group)
      },
      keepOnly: (names) => {
        for (const name of groups().keys()) if (!names.has(name)) remove(name)
        if (groups().size === 0) drop(key)
      },
      forgetOrigins: () => {
        for (const [name, { rows, messages }] of new Map(groups()))
          set(name, { rows, messages: messages.map(({ origin: _, ...message }) => message) })
      },
    }
  }

  return { of, forget: (conversation) => drop(keyOf(conversation)) }
}
