// A program as it could be written against the first release. It must compile and run, unchanged, in every later one.
import { type ConfigError, Effect, Layer } from "effect"
import * as Copilot from "openclaw-copilot-effect"

const { layers } = Copilot
type Options = Parameters<typeof Copilot.layer>[0]
type Binding = Effect.Effect.Success<ReturnType<(typeof Copilot.Bindings.Service)["peek"]>>

/** Each wrapper names every member, and passes on only the arguments that there were. `used` gets each call. */
export const wrapped = (options: Options, used: Set<string>): Layer.Layer<Copilot.Copilot, ConfigError.ConfigError> => {
  const note = <A>(name: string, value: A) => (used.add(name), value)

  const sdk = Layer.effect(
    Copilot.CopilotSdk,
    Effect.map(Copilot.CopilotSdk, (inner) =>
      Copilot.CopilotSdk.of({
        start: (spec) =>
          Effect.map(
            note("CopilotSdk", inner.start(spec)),
            ({ lost, isAlive, kill, models, create, resume, remove }) => {
              const only = Effect.map(
                ({ send, abort, compact, events, disconnect }: Effect.Effect.Success<ReturnType<typeof create>>) => ({
                  send,
                  abort,
                  compact,
                  events,
                  disconnect,
                }),
              )
              return {
                lost,
                isAlive,
                kill,
                models,
                remove,
                create: (it) => only(create(it)),
                resume: (it) => only(resume(it)),
              }
            },
          ),
      }),
    ),
  ).pipe(Layer.provide(layers.copilotSdk))

  const leaves = Layer.mergeAll(
    sdk,
    Layer.effect(
      Copilot.Settings,
      Effect.map(Copilot.Settings, (inner) => note("Settings", { ...inner })),
    ).pipe(Layer.provide(layers.settings(options))),
    Layer.effect(
      Copilot.Bindings,
      Effect.map(Copilot.Bindings, (inner) =>
        Copilot.Bindings.of({ claim: (it) => note("Bindings", inner.claim(it)), peek: (it) => inner.peek(it) }),
      ),
    ).pipe(Layer.provide(layers.bindings)),
    Layer.effect(
      Copilot.Transcript,
      Effect.map(Copilot.Transcript, (inner) =>
        Copilot.Transcript.of({
          read: (it) => note("Transcript", inner.read(it)),
          since: (it, cursor) => inner.since(it, cursor),
          append: (it, group) => inner.append(it, group),
          clear: (it) => inner.clear(it),
        }),
      ),
    ).pipe(Layer.provide(layers.fileTranscript)),
    Layer.effect(
      Copilot.TranscriptMirror,
      Effect.map(Copilot.TranscriptMirror, (inner) =>
        Copilot.TranscriptMirror.of({ write: (it, group) => note("TranscriptMirror", inner.write(it, group)) }),
      ),
    ).pipe(Layer.provide(layers.transcriptMirror)),
    Layer.effect(
      Copilot.ToolBridge,
      Effect.map(Copilot.ToolBridge, (inner) =>
        Copilot.ToolBridge.of({
          describe: (tools) => note("ToolBridge", inner.describe(tools)),
          open: (tools, report) => inner.open(tools, report),
        }),
      ),
    ).pipe(Layer.provide(layers.toolBridge)),
    Layer.effect(
      Copilot.EndpointClient,
      Effect.map(Copilot.EndpointClient, (inner) =>
        Copilot.EndpointClient.of({ for: (endpoint) => note("EndpointClient", inner.for(endpoint)) }),
      ),
    ).pipe(Layer.provide(layers.endpointClient)),
  )

  const middle = Layer.mergeAll(
    Layer.effect(
      Copilot.Auth,
      Effect.map(Copilot.Auth, (inner) => Copilot.Auth.of({ resolve: (input) => note("Auth", inner.resolve(input)) })),
    ).pipe(Layer.provide(layers.auth)),
    Layer.effect(
      Copilot.Catalog,
      Effect.map(Copilot.Catalog, (inner) =>
        Copilot.Catalog.of({
          find: (runtime, identity, model) => note("Catalog", inner.find(runtime, identity, model)),
        }),
      ),
    ).pipe(Layer.provide(layers.catalog)),
    Layer.effect(
      Copilot.ClientPool,
      Effect.map(Copilot.ClientPool, (inner) =>
        Copilot.ClientPool.of({ lease: (identity, placement) => note("ClientPool", inner.lease(identity, placement)) }),
      ),
    ).pipe(Layer.provide(layers.clientPool)),
    Layer.effect(
      Copilot.ByokProxy,
      Effect.map(Copilot.ByokProxy, (inner) =>
        Copilot.ByokProxy.of({ open: (endpoint) => note("ByokProxy", inner.open(endpoint)) }),
      ),
    ).pipe(Layer.provide(layers.byokProxy)),
  )

  const sessions = Layer.effect(
    Copilot.Sessions,
    Effect.map(Copilot.Sessions, (inner) =>
      Copilot.Sessions.of({
        hold: (request) =>
          Effect.map(inner.hold(request), ({ plan, attend, send, lastRefusal, settle }) => {
            const reasons = { new: 1, cut: 1, incompatible: 1, "far-behind": 1, damaged: 1 }
            const plans = { Reuse: 1, Resume: 1, Rebuild: plan._tag === "Rebuild" ? reasons[plan.reason] : 1 }
            return note(plans[plan._tag] ? "Sessions" : "an unknown plan", { plan, attend, send, lastRefusal, settle })
          }),
        compact: (request, { instructions, unlessJustCompacted }) =>
          inner.compact(request, { instructions, unlessJustCompacted }),
        forget: (conversation, claim) => inner.forget(conversation, claim),
      }),
    ),
  ).pipe(Layer.provide(layers.sessions))

  return sessions.pipe(Layer.provideMerge(middle), Layer.provideMerge(leaves))
}

/** An app's own stores, and its own sessions, which answer with what they were sent. */
export const implemented = Layer.suspend(() => {
  const entries: Array<{ id: string; row: Copilot.Row }> = []
  const pageFrom = (position: number) => ({
    entries: entries.slice(position),
    cursor: { revision: "1", position: String(entries.length) },
  })
  let binding: Binding = { version: 1, seen: [], unwritten: [], litter: [] }

  return Layer.mergeAll(
    Layer.succeed(Copilot.Transcript, {
      read: () => Effect.sync(() => pageFrom(0)),
      since: (_, { position }) => Effect.sync(() => pageFrom(Number(position))),
      append: (_, group) => Effect.sync(() => group.map(({ key: id, row }) => (entries.push({ id, row }), id))),
      clear: () => Effect.sync(() => void entries.splice(0)),
    }),
    Layer.succeed(Copilot.Bindings, {
      peek: () => Effect.sync(() => binding),
      claim: () =>
        Effect.succeed({
          durable: true,
          save: Effect.void,
          get: () => binding,
          update: (change: (old: Binding) => Binding) => void (binding = change(binding)),
        }),
    }),
    Layer.succeed(Copilot.Sessions, {
      hold: ({ missed = [], fits }) =>
        Effect.sync(() => {
          let answer = (_text: string) => {}
          return {
            plan: { _tag: "Rebuild", reason: fits(missed) ? "new" : "far-behind" },
            attend: (holder) => {
              answer = (text) => {
                holder.signal({ _tag: "Message", messageId: "1", text, reasoning: undefined, toolCalls: [] })
                holder.signal({ _tag: "Idle" })
              }
            },
            send: ({ text }) => Effect.sync(() => (answer(text), "0")),
            lastRefusal: () => undefined,
            settle: Effect.void,
          }
        }),
      compact: () => Effect.succeed({ summary: "own", tokensBefore: 2, tokensAfter: 1, messagesRemoved: 1 }),
      forget: () => Effect.void,
    }),
  )
})
