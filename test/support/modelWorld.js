// The system that the model-based check drives, and its model of each chat: what must be known, in order, and what must not.
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Latch from "effect/Latch"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import * as Scope from "effect/Scope"
import { expect } from "vitest"
import { attempt, ClientPool, layer, MirrorWriteFailed, Transcript } from "../../src/index.ts"
import { CopilotSdk } from "../../src/services/CopilotSdk.ts"
import { plainTool, user } from "./core.js"
import { conversationIn, occurrences } from "./script.js"

/** In a script, the next unique word. It is drawn when the model says it, which keeps the words in order. */
export const reply = Symbol("reply")

export const expectToKnow = (chat, text, words = chat.known) => {
  expect(words.filter((word) => occurrences(text, word) !== 1)).toEqual([])
  expect(chat.possible.filter((word) => occurrences(text, word) > 1)).toEqual([])
  expect(chat.removed.filter((word) => text.includes(word))).toEqual([])
  expect((text.match(/[\w-]+:\d+x/g) ?? []).filter((word) => !word.startsWith(`${chat.id}:`))).toEqual([])
  const ordered = words.filter((word) => !chat.unordered.has(word))
  expect(ordered.toSorted((a, b) => text.indexOf(a) - text.indexOf(b))).toEqual(ordered)
}

export const makeWorld = Effect.fnUntraced(function* ({ model, sdk, stores, settings }) {
  const transcript = yield* Effect.provide(Transcript, stores)
  const [chats, turnsByPrompt, running] = [new Map(), new Map(), new Set()]
  const counts = { words: 0, blameless: 0, hit: 0 }
  const open = yield* Latch.make()
  const closedPools = new WeakSet()
  let scope, context

  const chatOf = (id, token) => {
    const fresh = { id, token, model: "scripted", known: [], possible: [], removed: [], unordered: new Set() }
    return chats.get(id) ?? chats.set(id, fresh).get(id)
  }
  const wordFor = (chat) => `${chat.id}:${counts.words++}x`

  const append = (conversation, group) =>
    chats.get(conversation.id).failsWrite?.()
      ? new MirrorWriteFailed({ cause: "down" })
      : transcript.append(conversation, group)
  const given = Layer.mergeAll(
    Layer.succeedContext(stores),
    Layer.succeed(Transcript, { ...transcript, append }),
    Layer.succeed(CopilotSdk, sdk.service),
  )

  const start = Effect.gen(function* () {
    scope = yield* Scope.make()
    context = yield* Layer.buildWithScope(Layer.provide(layer(settings), given), scope)
    yield* open.open
  })
  const stop = Effect.gen(function* () {
    yield* open.close
    closedPools.add(Context.get(context, ClientPool))
    yield* Scope.close(scope, Exit.void)
    expect(sdk.running.size).toBe(0)
  })
  const within = (effect) => open.whenOpen(Effect.suspend(() => Effect.provide(effect, context)))

  /** Kills a turn's runtime from outside. Only that, and a closing layer, may cost another turn its reply. */
  const crash = (culprit) =>
    Effect.suspend(() => {
      const { token } = culprit
      const own = [...sdk.running].filter((runtime) => Redacted.value(sdk.specOf(runtime).token) === token)
      return Effect.forEach(own, (runtime) => {
        for (const turn of running) if (turn.token === token && turn !== culprit) turn.hit = true
        return runtime.kill
      })
    })

  model.play((request) => {
    const { text } = request.messages.findLast(({ role }) => role === "user")
    const turn = turnsByPrompt.get(text.split("\n").at(-1))
    const step = turn.script[Math.min(turn.requests.push(request), turn.script.length) - 1]
    return step === reply ? turn.say() : step
  })

  /** A turn that has not started. */
  const plan = (chat, script, { work = Effect.void, ...input } = {}) => {
    const turn = { script, token: chat.token, requests: [], words: [], hit: false }
    turn.say = () => turn.words[turn.words.push(wordFor(chat)) - 1]
    const prompt = turn.say()
    turnsByPrompt.set(prompt, turn)
    const tools = [plainTool("work", () => Effect.map(work, turn.say))]

    const judge = (exit, expected, pool) => {
      running.delete(turn)
      turn.hit ||= closedPools.has(pool)
      for (const request of turn.requests) {
        expect(request.headers.authorization).toBe(`Bearer ${turn.token}`)
        expectToKnow(chat, conversationIn(request), expected)
      }
      // Of a turn that was hit, or stopped with the turn around it, any part may have been stored.
      const unsure = turn.hit || turn.requests.length === 0 || (Exit.hasInterrupts(exit) && !turn.stopped)
      chat[unsure ? "possible" : "known"].push(...turn.words)
      counts[turn.hit ? "hit" : "blameless"]++
    }

    turn.run = Effect.flatMap(ClientPool, (pool) => {
      const expected = [...chat.known, prompt]
      running.add(turn)
      return attempt({
        ...input,
        conversation: chat.id,
        model: chat.model,
        credential: user(turn.token),
        prompt,
        tools,
      }).pipe(Effect.onExit((exit) => Effect.sync(() => judge(exit, expected, pool))))
    }).pipe(
      Effect.catchIf(
        (error) => ["LayerClosed", "RuntimeLost"].includes(error._tag) && turn.hit,
        () => Effect.void,
      ),
    )
    return turn
  }

  return { chats, chatOf, wordFor, counts, transcript, start, stop, within, crash, plan }
})
