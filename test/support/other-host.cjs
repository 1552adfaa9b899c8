// Shows the plugin's bundle another OpenClaw than the one that is installed. OpenClaw itself and other plugins see the
// real one. Preloaded into a gateway, that is the January release. `loadOn` gives a copy of the plugin on any other.
const { registerHooks } = require("node:module")
const path = require("node:path")
const { pathToFileURL } = require("node:url")
const january = require("./january.cjs")

const hosts = []
const isBundle = (url = "") => /\/dist\/openclaw\/(?!effect-)[^/]+\.js(\?|$)/.test(url)
const hostAt = (url) => hosts[new URL(url).searchParams.get("host")] ?? january

globalThis.otherHost = {
  exportsOf: (url, subpath, real) => hostAt(url).exportsOf(subpath, real),
  sdkOf: (url, real) => hostAt(url).sdkOf?.(real) ?? real,
  harnessOf: (url, harness) => ({
    ...harness,
    runAttempt: (params) => harness.runAttempt(hostAt(url).paramsOf?.(params) ?? params),
  }),
}

registerHooks({
  resolve: (specifier, context, next) => {
    const resolved = next(specifier, context)
    const isChunk = isBundle(context.parentURL) && isBundle(resolved.url)
    return isChunk ? { ...resolved, url: resolved.url + new URL(context.parentURL).search } : resolved
  },
  load: (url, context, next) => {
    const loaded = next(url, context)
    if (!isBundle(url)) return loaded
    const source = Buffer.from(loaded.source)
      .toString()
      .replace(
        /import\("openclaw\/plugin-sdk\/([\w-]+)"\)/g,
        '$&.then((real) => otherHost.exportsOf(import.meta.url, "$1", real))',
      )
      .replace('import("@github/copilot-sdk")', "$&.then((real) => otherHost.sdkOf(import.meta.url, real))")
      .replace(/registerAgentHarness\((\w+)\)/, "registerAgentHarness(otherHost.harnessOf(import.meta.url, $1))")
    if (/(from|import) "openclaw\//.test(source))
      throw new Error(`${url} imports OpenClaw in a way that no host may fail.`)
    return { ...loaded, source }
  },
})

/** The plugin's entry, on a host that has `exportsOf(subpath, real)` and perhaps `paramsOf(params)` and `sdkOf(real)`. */
exports.loadOn = async (host) => {
  const entry = pathToFileURL(path.join(__dirname, "../../dist/openclaw/entry.js")).href
  return (await import(`${entry}?host=${hosts.push(host) - 1}`)).default
}
