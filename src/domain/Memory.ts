import { type Conversation, keyOf } from "./Binding.ts"
import { withoutOrigin } from "./Message.ts"
import { makeShelf, type Remembered, type Shelf } from "./Shelf.ts"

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

/** Past `capacity` characters, the conversations that have been idle longest are forgotten. */
export const makeMemory = (capacity = 128 * 2 ** 20): Memory => {
  const conversations = new Map<string, { readonly epoch: string | undefined; readonly shelf: Shelf }>()
  let size = 0

  const drop = (key: string) => {
    size -= conversations.get(key)?.shelf.size() ?? 0
    conversations.delete(key)
  }

  const of: Memory["of"] = (conversation, epoch) => {
    const key = keyOf(conversation)
    if (conversations.get(key)?.epoch !== epoch) drop(key)

    const update = (change: (shelf: Shelf) => void) => {
      const shelf = conversations.get(key)?.shelf ?? makeShelf()
      drop(key)
      change(shelf)
      if (shelf.size() > 0) conversations.set(key, { epoch, shelf })
      size += shelf.size()
      for (const idlest of conversations.keys()) {
        if (size <= capacity) break
        drop(idlest)
      }
    }
    const edit: Shelf["edit"] = (change) => update((shelf) => shelf.edit(change))

    return {
      set: (name, remembered) => update((shelf) => shelf.add(name, remembered)),
      get: (name) => conversations.get(key)?.shelf.get(name),
      rename: (from, to) =>
        edit((groups) => {
          const group = groups.get(from)
          groups.delete(from)
          if (group) groups.set(to, group)
        }),
      keepOnly: (names) =>
        edit((groups) => {
          for (const name of groups.keys()) if (!names.has(name)) groups.delete(name)
        }),
      forgetOrigins: () =>
        edit((groups) => {
          for (const [name, { rows, messages }] of groups)
            groups.set(name, { rows, messages: messages.map(withoutOrigin) })
        }),
    }
  }

  return { of, forget: (conversation) => drop(keyOf(conversation)) }
}
