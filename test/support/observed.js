import * as Effect from "effect/Effect"

/**
 * Wraps an SDK service, real or not, to see what is open. `before(step)` runs ahead of each call to it,
 * which is where a test hangs or fails one.
 */
export const observe = (sdk, before = () => Effect.void) => {
  const seen = { starts: [], running: new Set(), sessions: new Map(), created: [] }
  const step = (name, effect, spec) =>
    Effect.andThen(
      Effect.suspend(() => before(name, spec)),
      effect,
    )

  const start = (spec) =>
    Effect.gen(function* () {
      const runtime = yield* step("start", sdk.start(spec), spec)
      seen.starts.push(spec)
      seen.running.add(runtime)
      yield* Effect.addFinalizer(() => Effect.sync(() => seen.running.delete(runtime)))

      const opened = ({ id }) =>
        Effect.map((session) => {
          seen.sessions.set(id, runtime)
          return {
            ...session,
            send: (message) => step("send", session.send(message)),
            abort: step("abort", session.abort),
            disconnect: step(
              "disconnect",
              Effect.map(session.disconnect, () => void seen.sessions.delete(id)),
            ),
          }
        })
      const create = (session) =>
        runtime.create(session).pipe(opened(session), Effect.tap(Effect.sync(() => seen.created.push(session))))
      return {
        ...runtime,
        models: (token) => step("models", runtime.models(token)),
        create: (session) => step("create", create(session)),
        resume: (session) => step("resume", runtime.resume(session).pipe(opened(session))),
      }
    })

  return {
    ...seen,
    service: { start },
    openSessions: () => [...seen.sessions.values()].filter((runtime) => runtime.isAlive()).length,
  }
}
