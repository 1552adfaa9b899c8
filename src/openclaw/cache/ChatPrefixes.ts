import * as Cache from "effect/Cache"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { mkdirSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { type Conversation, keyOf } from "../../domain/history/Binding.ts"
import { readIfPresent } from "../../layers/files/disk.ts"
import { Prefix } from "./Prefix.ts"

const decode = Schema.decodeUnknownOption(Schema.fromJsonString(Prefix))

const fileIn = (home: string) => join(home, "heartbeat-prefix.json")

/** A file that is damaged, or cannot be read or written, costs a heartbeat the cache and no more. */
const orNothing = <A>(work: () => A) =>
  Effect.catch(Effect.try(work), ({ cause }) =>
    Effect.as(Effect.logWarning(`The start of a chat's requests could not be kept: ${String(cause)}`), undefined),
  )

const onDisk = ({ id, home }: Conversation) =>
  Option.getOrUndefined(Option.filter(decode(readIfPresent(fileIn(home))), ({ sessionId }) => sessionId === id))

const make = Effect.gen(function* () {
  const recent = yield* Cache.make({
    capacity: 64,
    lookup: (_: string) => Effect.succeed<Prefix | undefined>(undefined),
  })

  const forget = (chat: Conversation) =>
    Effect.andThen(
      Cache.invalidate(recent, keyOf(chat)),
      orNothing(() => onDisk(chat) && rmSync(fileIn(chat.home))),
    )

  return {
    forget,
    of: (chat: Conversation) =>
      Effect.flatMap(Cache.getSuccess(recent, keyOf(chat)), (known) =>
        Option.isSome(known) ? Effect.succeed(known.value) : orNothing(() => onDisk(chat)),
      ),
    /** `mayStore` is asked only if the prefix has changed. One chat of an agent may be on disk: that of its heartbeats. */
    keep: Effect.fnUntraced(function* (
      chat: Conversation,
      prefix: Prefix,
      mayStore: ((json: string) => boolean) | undefined,
    ) {
      const before = Option.getOrUndefined(yield* Cache.getSuccess(recent, keyOf(chat)))
      const json = mayStore && JSON.stringify(prefix)
      if (json && json !== JSON.stringify(before)) {
        yield* forget(chat)
        yield* orNothing(() => {
          if (!mayStore(json)) return
          mkdirSync(chat.home, { recursive: true, mode: 0o700 })
          writeFileSync(fileIn(chat.home), json, { mode: 0o600 })
        })
      }
      yield* Cache.set(recent, keyOf(chat), prefix)
    }),
  }
})

/** What each recent chat's last turn was shown. */
export class ChatPrefixes extends Context.Service<ChatPrefixes, Effect.Success<typeof make>>()("copilot/ChatPrefixes") {
  static readonly layer = Layer.effect(ChatPrefixes, make)
}
