import { type Conversation, keyOf } from "./Binding.ts"
import { withoutOrigin } from "./Message.ts"
import { makePackedGroups, type Remembered } from "./PackedGroups.ts"

type PackedGroups = ReturnType<typeof makePackedGroups>

/** Past `capacity` characters, the conversations that have been idle longest are forgotten. */
export const makeMemory = (capacity = 128 * 2 ** 20) => {
  const conversations = new Map<string, { readonly epoch: string | undefined; readonly packed: PackedGroups }>()
  let size = 0

  const drop = (key: string) => {
    size -= conversations.get(key)?.packed.size() ?? 0
    conversations.delete(key)
  }

  /** A group is named by the id of its first entry, or by its key while it is not stored. A new `epoch` starts afresh. */
  const of = (conversation: Conversation, epoch: string | undefined) => {
    const key = keyOf(conversation)
    if (conversations.get(key)?.epoch !== epoch) drop(key)

    const update = (change: (packed: PackedGroups) => void) => {
      const packed = conversations.get(key)?.packed ?? makePackedGroups()
      drop(key)
      change(packed)
      if (packed.size() > 0) conversations.set(key, { epoch, packed })
      size += packed.size()
      for (const idlest of conversations.keys()) {
        if (size <= capacity) break
        drop(idlest)
      }
    }
    const edit: PackedGroups["edit"] = (change) => update((packed) => packed.edit(change))

    return {
      set: (name: string, remembered: Remembered) => update((packed) => packed.add(name, remembered)),
      get: (name: string) => conversations.get(key)?.packed.get(name),
      rename: (from: string, to: string) =>
        edit((groups) => {
          const group = groups.get(from)
          groups.delete(from)
          if (group) groups.set(to, group)
        }),
      keepOnly: (names: ReadonlySet<string>) =>
        edit((groups) => {
          for (const name of groups.keys()) if (!names.has(name)) groups.delete(name)
        }),
      /** For when a provider refuses what it once sent us, such as reasoning that another account encrypted. */
      forgetOrigins: () =>
        edit((groups) => {
          for (const [name, group] of groups)
            groups.set(name, { ...group, messages: group.messages.map(withoutOrigin) })
        }),
    }
  }

  return { of, forget: (conversation: Conversation) => drop(keyOf(conversation)) }
}

export type Memory = ReturnType<typeof makeMemory>
export type ConversationMemory = ReturnType<Memory["of"]>
