import { join } from "node:path"
import type { Environment } from "./Identity.ts"
import { asProxyUrl, proxySetting } from "./proxy.ts"

const allowed = [
  /^(PATH|HOME|USER|LOGNAME|LANG|LC_\w+|TZ|TMPDIR|TEMP|TMP|XDG_CONFIG_HOME)$/,
  /^(SYSTEMROOT|WINDIR|COMSPEC|PATHEXT|USERPROFILE|APPDATA|LOCALAPPDATA)$/,
  /^(HTTPS?|ALL|NO)_PROXY$/,
  /^(NODE_EXTRA_CA_CERTS|SSL_CERT_FILE|SSL_CERT_DIR)$/,
  /^(GH_HOST|GH_CONFIG_DIR)$/,
  /^COPILOT_/,
]

/** Credentials, and settings that would give the runtime a model endpoint, instructions or skills of its own. */
const denied = /TOKEN|KEY$|SECRET|PASSWORD|HEADERS|^COPILOT_(PROVIDER_|EFFECT_|\w+_DIRS$)/

const proxies = (environment: Environment): Environment => {
  const [forAll, listed] = [proxySetting(environment, "ALL_PROXY"), proxySetting(environment, "NO_PROXY")]
  const forHttp = proxySetting(environment, "HTTP_PROXY")
  const hasOwn = forHttp ?? proxySetting(environment, "HTTPS_PROXY")
  const hosts = listed ? `${listed},127.0.0.1` : "127.0.0.1"
  const typed = Object.entries(environment).filter(([name, value]) => /^https?_proxy$/i.test(name) && value?.trim())
  return {
    ...Object.fromEntries(typed.map(([name, value = ""]) => [name, asProxyUrl(value.trim())])),
    // The runtime does not read ALL_PROXY.
    ...(!hasOwn && /^https?:/i.test(forAll ?? "") && { HTTPS_PROXY: forAll }),
    // It would send its BYOK requests, which are for our proxy on 127.0.0.1, to the company's proxy.
    ...(forHttp && listed !== "*" && { NO_PROXY: hosts, no_proxy: hosts }),
  }
}

/** All that a runtime process is told. The rest of our environment is full of other people's secrets. */
export const runtimeEnvironment = (
  environment: Environment,
  home: string,
  githubHost: string | undefined,
): Environment => ({
  ...Object.fromEntries(
    Object.entries(environment).filter(([typed]) => {
      const name = typed.toUpperCase()
      return allowed.some((pattern) => pattern.test(name)) && !denied.test(name)
    }),
  ),
  ...proxies(environment),
  // The runtime caches the account's details here. By default all agents would share the user's cache.
  XDG_CACHE_HOME: join(home, "cache"),
  // A rebuilt session would otherwise lose the model's opaque reasoning, and with it the provider's prompt cache.
  COPILOT_STRIP_REASONING_ON_RESUME: "false",
  // All that we know of replies and failures holds for HTTP. The runtime ignores a session's own switch for this.
  COPILOT_CLI_DISABLE_WEBSOCKET_RESPONSES: "true",
  ...(githubHost && { COPILOT_GH_HOST: githubHost }),
})

/** With a turn's variables, which the runtime passes on to its commands. */
export const withVariables = (environment: Environment, variables: Environment = {}): Environment => {
  const all = { ...environment, ...variables }
  return Object.keys(variables).some((name) => /_proxy$/i.test(name)) ? { ...all, ...proxies(all) } : all
}
