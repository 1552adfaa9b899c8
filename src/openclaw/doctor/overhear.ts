import * as Effect from "effect/Effect"
import type { CachedCall } from "../../domain/wire/cached.ts"
import type { ModelRequest } from "../../domain/wire/mender.ts"
import type { Runtime } from "../../services/CopilotSdk.ts"
import { Sessions } from "../../services/Sessions.ts"

/** The wire mends what it can without a word, so a probe listens in on each of its calls to GitHub. */
export const overhearing = (listen: (call: CachedCall, request: ModelRequest) => CachedCall) => {
  const overheard = (runtime: Runtime): Runtime => ({
    ...runtime,
    connect: (id, sender) =>
      runtime.connect(id, {
        ...sender,
        begin: (request, url) => Effect.map(sender.begin(request, url), (call) => listen(call, request)),
      }),
  })
  return Effect.updateService(Sessions, (sessions): Sessions["Service"] => ({
    ...sessions,
    hold: (request) =>
      sessions.hold({ ...request, lease: { ...request.lease, runtime: overheard(request.lease.runtime) } }),
  }))
}
