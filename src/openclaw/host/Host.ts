import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { AsyncLocalStorage } from "node:async_hooks"
import { messageOf } from "../../domain/failure/messageOf.ts"
import type { OpenClawPluginApi } from "./types.ts"

export class HostCallFailed extends Schema.TaggedError<HostCallFailed>()("HostCallFailed", { cause: Schema.Defect() }) {
  override get message(): string {
    return messageOf(this.cause)
  }
}

/** A set-up that no retry can mend. The user is shown the message. */
export class Refused extends Schema.TaggedError<Refused>()("Refused", { message: Schema.String }) {}

export type AcquireLocalService = OpenClawPluginApi["runtime"]["llm"]["acquireLocalService"]

/** The way back into the host, for one call that it made to us. */
export interface Host {
  readonly enter: <A>(run: () => A) => A
  readonly call: <A>(run: (signal: AbortSignal) => A | Promise<A>) => Effect.Effect<A, HostCallFailed>
  /** Notifies the host. If the host or a channel throws or hangs, that is logged and the turn goes on. */
  readonly tell: (run: () => unknown) => Effect.Effect<void>
  /** The host gives this to a plugin as it registers, so a harness that another plugin made has none. */
  readonly acquireLocalService: AcquireLocalService | undefined
}

/**
 * The host keeps its write fences and the request's scope in `AsyncLocalStorage`. A fiber, or a callback from a pooled
 * process, would carry some other turn's, so every call goes through a snapshot taken when the host called us.
 */
export const captureHost = (acquireLocalService?: AcquireLocalService): Host => {
  const enter = AsyncLocalStorage.snapshot()
  const call: Host["call"] = (run) =>
    Effect.tryPromise({ try: async (signal) => enter(run, signal), catch: (cause) => new HostCallFailed({ cause }) })
  return {
    enter,
    call,
    acquireLocalService,
    tell: (run) =>
      call(run).pipe(
        Effect.timeout("30 seconds"),
        Effect.catch((error) => Effect.logWarning(`A call to OpenClaw failed: ${error.message}`)),
        Effect.asVoid,
      ),
  }
}
