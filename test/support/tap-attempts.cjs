// Preloaded into OpenClaw under test. No export shows what the built-in runtime returns for an attempt, so this adds one
// call at the place where the host receives the result of either runtime. It changes nothing else.
const { registerHooks } = require("node:module")

const place = "const { contextEngineTerminalAnchor: _contextEngineTerminalAnchor, ...publicResult } = result;"
const tap = "globalThis.labOnAttempt?.(pluginAttempt.params, result);"

registerHooks({
  load: (url, context, next) => {
    const loaded = next(url, context)
    if (!/\/openclaw\/dist\/selection-[\w-]+\.mjs$/.test(url)) return loaded
    return {
      ...loaded,
      source: Buffer.from(loaded.source)
        .toString()
        .replace(place, tap + place),
    }
  },
})
