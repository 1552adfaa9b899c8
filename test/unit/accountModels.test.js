import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import * as Redacted from "effect/Redacted"
import * as TestClock from "effect/testing/TestClock"
import { AccountModels } from "../../src/openclaw/models/AccountModels.ts"
import { settle } from "../support/core.js"
import { inWorld } from "./world.js"

const all = ["auto", "scripted", "scripted-reasoning"]

const idsFor = (token = "one") =>
  AccountModels.pipe(
    Effect.flatMap(({ of }) => of({ credential: { profile: { id: "work", token: Redacted.make(token) } } })),
    Effect.map((models) => models.map(({ id }) => id)),
    Effect.tap(settle),
  )

/** The body can take GitHub down, and see how often it was asked. */
const withGitHub = (body) => {
  const github = { down: false, asked: 0 }
  const before = (step) => (step === "models" && ++github.asked && github.down ? Effect.never : Effect.void)
  return inWorld({ before }, function* () {
    yield* Effect.gen(() => body(github)).pipe(Effect.provide(AccountModels.layer))
  })
}

describe("the account's models", () => {
  it.effect(
    "are given at once while GitHub is down, and it is asked at most once a minute",
    withGitHub(function* (github) {
      yield* idsFor()
      github.down = true
      expect([yield* idsFor(), yield* idsFor()]).toEqual([all, all])
      yield* TestClock.adjust("79 seconds")
      expect([yield* idsFor(), github.asked]).toEqual([all, 2])
      yield* TestClock.adjust("1 second")
      expect([yield* idsFor(), github.asked]).toEqual([all, 3])
    }),
  )

  it.effect(
    "are waited for once if GitHub is down from the start, and come when it is back",
    withGitHub(function* (github) {
      github.down = true
      const first = yield* Effect.forkChild(idsFor())
      yield* Effect.andThen(settle, TestClock.adjust("20 seconds"))
      expect(yield* Fiber.join(first)).toEqual([])
      github.down = false
      expect([yield* idsFor(), yield* idsFor()]).toEqual([[], all])
    }),
  )

  it.effect(
    "are never those of the account before",
    withGitHub(function* (github) {
      yield* idsFor("one")
      github.down = true
      const other = yield* Effect.forkChild(idsFor("two"))
      yield* Effect.andThen(settle, TestClock.adjust("20 seconds"))
      expect(yield* Fiber.join(other)).toEqual([])
    }),
  )
})
