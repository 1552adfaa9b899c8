import type { OpenClawConfig } from "../host/types.ts"

type Config = OpenClawConfig | undefined

export type ProviderEntry = NonNullable<NonNullable<OpenClawConfig["models"]>["providers"]>[string]

const folded = (id: string) => id.trim().toLowerCase()

/** A provider's key under `models.providers`. Case and spaces count only where two keys differ in nothing else. */
export const providerKey = (config: Config, typed: string): string => {
  const keys = Object.keys(config?.models?.providers ?? {})
  return (
    keys.find((key) => key.trim() === typed.trim()) ??
    keys.find((key) => folded(key) === folded(typed)) ??
    folded(typed)
  )
}

export const providerEntry = (config: Config, typed: string): ProviderEntry | undefined =>
  config?.models?.providers?.[providerKey(config, typed)]

export const isSameProvider = (config: Config, one: string, other: string): boolean =>
  providerKey(config, one) === providerKey(config, other)

export interface HostChoice {
  readonly config?: Config
  /** The provider that the host chose. The profile, the key and the model that come with the call are this one's. */
  readonly provider?: string | undefined
}

/** False once an override has sent the call to another provider. */
export const isHostsChoice = ({ config, provider }: HostChoice, typed: string): boolean =>
  provider !== undefined && isSameProvider(config, provider, typed)
