// The system that the model-based check drives, and its model of each chat: what must be known, in order, and what must not.
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Latch from "effect/Latch"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import { expect } from "vitest"
import { attempt, Bindings, HomeNotWritable, layer, MirrorWriteFailed, Transcript } from "../../src/index.ts"
import { CopilotSdk } from "../../src/services/CopilotSdk.ts"
import { Lifetime } from "../../src/services/Lifetime.ts"
import { plainTool, user, watchingLeases } from "./core.js"
import { conversationIn, occurrences } from "./script.js"

/** In a script, the next unique word. It is drawn when the model says it, which keeps the words in order. */
export const reply = Symbol("reply")

/** The same, in a JSON array. */
export const asJson = Symbol("asJson")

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
  const [chats, turnsByPrompt] = [new Map(), new Map()]
  const counts = { words: 0, blameless: 0, hit: 0 }
  const open = yield* Latch.make()
  const closed = new WeakSet()
  let scope, context

  const chatOf = (id, token) => {
    const fresh = { id, token, model: "scripted", known: [], possible: [], removed: [], unordered: new Set() }
    return chats.get(id) ?? chats.set(id, fresh).get(id)
  }
  const wordFor = (chat) => `${chat.id}:${counts.words++}x`

  const append = (conversation, group) =>
    chats.get(conversation.id).isFull || chats.get(conversation.id).failsWrite?.()
      ? new MirrorWriteFailed({ cause: "down" })
      : transcript.append(conversation, group)
  const bindings = yield* Effect.provide(Bindings, stores)
  const claim = (conversation) =>
    Effect.map(bindings.claim(conversation), (held) => ({
      ...held,
      save: Effect.suspend(() =>
        chats.get(conversation.id).isFull ? new HomeNotWritable({ home: "", cause: "full" }) : held.save,
      ),
    }))
  const given = Layer.mergeAll(
    Layer.succeed(Bindings, { ...bindings, claim }),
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
    closed.add(Context.get(context, Lifetime))
    yield* Scope.close(scope, Exit.void)
    expect(sdk.running.size).toBe(0)
  })
  const within = (effect) => open.whenOpen(Effect.suspend(() => Effect.provide(effect, context)))

  /** Kills a turn's runtime from outside. That may cost no turn its reply. */
  const crash = (turn) => Effect.suspend(() => turn.runtime?.kill ?? Effect.void)

  model.play((request) => {
    const prompts = request.messages.flatMap(({ role, text }) => (role === "user" ? text.split("\n").at(-1) : []))
    const turn = turnsByPrompt.get(prompts.findLast((prompt) => turnsByPrompt.has(prompt)))
    turn.requests.push(request)
    // A call that a lost runtime has cut off is made again, so the step goes by the replies that the turn has had.
    const since = request.messages.findLastIndex(({ text }) => text.endsWith(turn.words[0]))
    const place = request.messages.slice(since).filter(({ role }) => role === "assistant").length
    if (place === turn.hangsAt) return ((turn.isHanging = true), { ending: "hang" })
    const step = turn.script[place]
    if (step !== reply && step !== asJson) return step
    const word = (turn.said[place] ??= turn.say())
    return step === asJson ? JSON.stringify([word]) : word
  })

  /** A turn that has not started. */
  const plan = (chat, script, { work = Effect.void, needsApproval, way = attempt, ...input } = {}) => {
    const turn = { script, token: chat.token, requests: [], words: [], said: [], toolRuns: 0, hit: false }
    turn.say = () => turn.words[turn.words.push(wordFor(chat)) - 1]
    const prompt = turn.say()
    turnsByPrompt.set(prompt, turn)
    const tools = [plainTool("work", () => Effect.map(work, () => (turn.toolRuns++, turn.say())), { needsApproval })]

    const judge = (exit, expected, lifetime) => {
      turn.hit ||= closed.has(lifetime)
      expect(turn.toolRuns).toBeLessThan(2)
      for (const request of turn.requests) {
        expect(request.headers.authorization).toBe(`Bearer ${turn.token}`)
        expectToKnow(chat, conversationIn(request), expected)
      }
      // Of a turn that was hit, or stopped with the turn around it, any part may have been stored.
      const unsure = turn.hit || turn.requests.length === 0 || (Exit.hasInterrupts(exit) && !turn.stopped)
      chat[unsure ? "possible" : "known"].push(...turn.words)
      counts[turn.hit ? "hit" : "blameless"]++
    }

    turn.run = Effect.flatMap(Lifetime, (lifetime) => {
      const expected = [...chat.known, prompt]
      return way({
        ...input,
        conversation: chat.id,
        model: chat.model,
        credential: user(turn.token),
        prompt,
        tools,
      }).pipe(
        watchingLeases((runtime) => (turn.runtime = runtime)),
        Effect.onExit((exit) => Effect.sync(() => judge(exit, expected, lifetime))),
      )
    }).pipe(
      Effect.catchIf(
        (error) => error._tag === "LayerClosed" && turn.hit,
        () => Effect.void,
      ),
    )
    return turn
  }

  return { chats, chatOf, wordFor, counts, transcript, start, stop, within, crash, plan }
})
