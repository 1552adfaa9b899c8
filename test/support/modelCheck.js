// A model-based check of continuity and isolation. Each chat plays its own actions, and all play at once.
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Schema from "effect/Schema"
import * as Semaphore from "effect/Semaphore"
import * as FastCheck from "fast-check"
import { expect } from "vitest"
import { answer, attempt, reset, resume } from "../../src/index.ts"
import { outcomeOf, allAtOnce, conversationOf, eventually, quietly, rowsOf, settle } from "./core.js"
import { asJson, expectToKnow, makeWorld, reply } from "./modelWorld.js"
import { call } from "./script.js"

const accounts = ["alice", "bob", "carol"]
const withTool = [call("work"), reply]

const say = (world, ...planned) => world.within(world.plan(...planned).run)

/** Starts a turn, and waits until the model hangs ahead of the last step of its script. */
const hang = Effect.fnUntraced(function* (world, chat, script) {
  const turn = Object.assign(world.plan(chat, script), { hangsAt: script.length - 1 })
  const fiber = yield* Effect.forkChild(outcomeOf(world.within(turn.run)))
  yield* eventually(() => turn.isHanging || fiber.pollUnsafe())
  return { turn, fiber }
})

const crashIn = (script) =>
  function* (world, chat) {
    const { turn, fiber } = yield* hang(world, chat, script)
    turn.hangsAt = undefined
    yield* world.crash(turn)
    const outcome = yield* Fiber.join(fiber)
    if (!turn.hit) expect(outcome.text).toBe(turn.words.at(-1))
  }

/** A turn whose call waits, and is then decided on twice. `first` may put a fault in the way of the first time. */
const decideOn = (approved, first = (_, deciding) => deciding) =>
  function* (world, chat) {
    const way = Effect.fnUntraced(function* ({ prompt, ...input }) {
      const { pending } = yield* attempt({ ...input, prompt })
      const deciding = resume({ ...input, decisions: [{ id: pending[0].id, approved }] })
      yield* first(chat, deciding)
      return yield* deciding
    })
    const turn = world.plan(chat, withTool, { needsApproval: true, way })
    const outcome = yield* world.within(turn.run)
    if (!turn.hit) expect([outcome.text, turn.toolRuns]).toEqual([turn.words.at(-1), Number(approved)])
  }

const onFullDisk = (chat, effect) =>
  Effect.acquireUseRelease(
    Effect.sync(() => (chat.isFull = true)),
    () => effect,
    () => Effect.sync(() => (chat.isFull = false)),
  )

/** It must fail and say why, unless the layer closes first. */
const refusedByFullDisk = (chat, effect) =>
  Effect.flatMap(Effect.flip(onFullDisk(chat, effect)), (error) =>
    error._tag === "LayerClosed" ? Effect.fail(error) : Effect.sync(() => expect(error.message).toMatch(/full|down/)),
  )

const failWrites = (fails) =>
  function* (world, chat) {
    let writes = 0
    chat.failsWrite = () => fails(writes++)
    yield* say(world, chat, withTool)
    chat.failsWrite = undefined
  }

/** A turn for a tool to run. Its failure is handed on to the check, since the model would only be told of it. */
const inTool = (world, ...planned) =>
  Effect.suspend(() => world.plan(...planned).run).pipe(
    Effect.tapCause((cause) => Effect.sync(() => world.nestedFailures.push(cause))),
    Effect.ignore,
  )

const actions = {
  *turn(world, chat) {
    yield* say(world, chat, [reply])
  },
  *tool(world, chat) {
    yield* say(world, chat, withTool)
  },
  *slowListener(world, chat) {
    yield* say(world, chat, withTool, { onEvent: () => settle })
  },
  *nested(world, chat) {
    const grandchild = inTool(world, world.chatOf(`${chat.id}-grandchild`, "bob"), [reply])
    const child = inTool(world, world.chatOf(`${chat.id}-child`, "carol"), withTool, { work: grandchild })
    yield* say(world, chat, withTool, { work: child })
  },
  *common(world) {
    yield* say(world, world.chatOf("common", "carol"), [reply])
  },
  *nestedInCommon(world, chat) {
    yield* say(world, chat, withTool, { work: inTool(world, world.chatOf("common", "carol"), [reply]) })
  },
  *abort(world, chat) {
    const { turn, fiber } = yield* hang(world, chat, [reply])
    turn.stopped = true
    yield* Fiber.interrupt(fiber)
  },
  crash: crashIn([reply]),
  crashAfterTool: crashIn(withTool),
  approve: decideOn(true),
  deny: decideOn(false),
  approveOnFullDisk: decideOn(true, refusedByFullDisk),
  denyOnFullDisk: decideOn(false, refusedByFullDisk),
  *repair(world, chat) {
    const way = (input) => answer(Schema.Array(Schema.String), { ...input, repairs: 1 })
    const turn = world.plan(chat, [...withTool, asJson], { way })
    const outcome = yield* world.within(turn.run)
    if (!turn.hit) expect(outcome).toEqual([turn.words.at(-1)])
  },
  *fullDiskThenRestart(world, chat) {
    const turn = world.plan(chat, withTool, { way: (input) => onFullDisk(chat, attempt(input)) })
    yield* world.within(turn.run)
    yield* world.oneAtATime(Effect.andThen(world.stop, world.start))
    if (!turn.hit) expectToKnow(chat, (yield* world.within(rowsOf(chat.id))).join("\n"))
  },
  *refusal(world, chat) {
    const turn = world.plan(chat, [{ error: { status: 400 } }])
    const outcome = yield* outcomeOf(world.within(turn.run))
    if (!turn.hit) expect(outcome.reason).toBe("rejected")
  },
  mirrorDown: failWrites(() => true),
  firstWriteFails: failWrites((write) => write === 0),
  secondWriteFails: failWrites((write) => write === 1),
  thirdWriteFails: failWrites((write) => write === 2),
  *elsewhere(world, chat) {
    // Rows that are still owed are stored behind one that someone else wrote in the meantime.
    const text = world.wordFor(chat)
    chat.known.push(text)
    chat.unordered.add(text)
    const conversation = yield* world.within(conversationOf(chat.id))
    yield* world.transcript.append(conversation, [{ key: text, row: { role: "user", text } }])
  },
  *rotate(world, chat) {
    chat.token = accounts[(accounts.indexOf(chat.token) + 1) % accounts.length]
    yield* say(world, chat, [reply])
  },
  *otherModel(world, chat) {
    chat.model = chat.model === "scripted" ? "scripted-reasoning" : "scripted"
    yield* say(world, chat, [reply])
  },
  *reset(world, chat) {
    const layerClosed = ({ _tag }) => _tag === "LayerClosed"
    yield* Effect.retry(world.within(reset({ conversation: chat.id })), { while: layerClosed })
    chat.removed.push(...chat.known.splice(0), ...chat.possible.splice(0))
  },
  *restart(world) {
    yield* world.oneAtATime(Effect.andThen(world.stop, world.start))
  },
}

export const actionNames = Object.keys(actions)

export const sequences = (seed, count, length) =>
  FastCheck.sample(FastCheck.array(FastCheck.constantFrom(...actionNames), { minLength: length, maxLength: length }), {
    seed,
    numRuns: count,
  })

const neverEnded = Effect.die(new Error("a turn never ended")).pipe(
  Effect.delay("100 seconds"),
  Effect.provideService(Clock.Clock, Clock.Clock.defaultValue()),
)

/** Plays one list of actions for each chat. `stores` holds the transcript and whatever else outlasts a restart. */
export const check = (plays, parts) =>
  Effect.gen(function* () {
    const { maxRuntimes = 8, maxLiveSessions = 128 } = parts.settings
    const oneAtATime = (yield* Semaphore.make(1)).withPermits(1)
    const world = { ...(yield* makeWorld(parts)), oneAtATime, nestedFailures: [] }
    const play = ([at, names]) =>
      Effect.forEach(names, (name) => Effect.gen(() => actions[name](world, world.chatOf(`c${at}`, accounts[at % 2]))))

    yield* world.start
    yield* Effect.gen(function* () {
      yield* allAtOnce(plays.entries(), play)
      expect(world.nestedFailures.filter((cause) => !Cause.hasInterruptsOnly(cause)).map(String)).toEqual([])
      for (const chat of world.chats.values()) {
        yield* say(world, chat, [reply])
        expectToKnow(chat, (yield* world.within(rowsOf(chat.id))).join("\n"))
      }
      const sessions = Math.min(world.chats.size, maxLiveSessions)
      yield* eventually(() => parts.sdk.openSessions() <= sessions && parts.sdk.running.size <= maxRuntimes)
    }).pipe(Effect.raceFirst(neverEnded), Effect.ensuring(world.stop))
    return world.counts
  }).pipe(
    Effect.catchCause((cause) => {
      const played = plays.map((names) => names.join(", ")).join("; ")
      return Effect.die(new Error(`After ${played}: ${Cause.squash(cause).message}`, { cause: Cause.squash(cause) }))
    }),
    quietly,
  )
