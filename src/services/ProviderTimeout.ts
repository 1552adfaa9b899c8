import * as Context from "effect/Context"

/** The seconds that the model of this call may be silent, where its provider sets that in place of `stallTimeoutSeconds`. */
export const ProviderTimeout = Context.Reference<number | undefined>("copilot/ProviderTimeout", {
  defaultValue: () => undefined,
})
