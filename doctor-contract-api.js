// OpenClaw loads this on every start, so it imports nothing. The route state owner is declared in the manifest.
export const legacyConfigRules = []

export const normalizeCompatibilityConfig = ({ cfg }) => ({ config: cfg, changes: [] })
