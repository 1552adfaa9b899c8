import * as Context from "effect/Context"

/** The seconds that the model of this call may be silent, where its provider sets that in place of `stallTimeoutSeconds`. */
export class ProviderTimeout extends Context.Reference<ProviderTimeout>()("copilot/ProviderTimeout", {
  defaultValue: (): number | undefined => undefined,
}) {}
