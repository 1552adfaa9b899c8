import { join } from "node:path"

export const secrets = {
  token: "made-up-env-token",
  profileToken: "made-up-profile-token",
  apiKey: "made-up-byok-key",
  referencedKey: "made-up-referenced-key",
  bystander: "made-up-other-secret",
}

/** Each API shape, with a `baseUrl` as people type it. */
export const shapes = {
  completions: { api: "openai-completions", path: "/v1/" },
  responses: { api: "openai-responses", path: "/v1" },
  anthropic: { api: "anthropic-messages", path: "/v1" },
  bearer: { api: "anthropic-messages", path: "", authHeader: true },
  azure: { api: "azure-openai-responses", path: "/openai/v1" },
  ollama: { api: "ollama", path: "" },
  keyless: { api: "openai-completions", path: "/v1", apiKey: undefined },
  referenced: {
    api: "openai-completions",
    path: "/v1",
    apiKey: { source: "env", provider: "default", id: "LAB_REFERENCED_KEY" },
  },
}

const model = (id, more) => ({
  id,
  name: id,
  input: ["text", "image"],
  contextWindow: 200_000,
  maxTokens: 4321,
  ...more,
})
const models = [
  model("m"),
  model("other"),
  model("thinker", { reasoning: true }),
  model("tuned"),
  model("blind", { input: ["text"] }),
  model("medium", { contextWindow: 128_000 }),
  model("small", { contextWindow: 64_000 }),
]

const tuning = {
  temperature: 0.3,
  topP: 0.8,
  max_tokens: 777,
  frequency_penalty: 0.1,
  presencePenalty: 0.2,
  seed: 7,
  stop: "END",
  parallelToolCalls: false,
  responseFormat: { type: "json_schema", json_schema: { name: "n", schema: { type: "object" } } },
  chat_template_kwargs: { enable_thinking: false },
  extra_body: { top_k: 20, seed: 8 },
  unheardOf: 1,
}

/** OpenClaw has its own idea of this model's window, far above what the account allows in a prompt. */
export const sonnet = { id: "claude-sonnet-4.6", contextWindow: 200_000, promptLimit: 128_000 }

/** The runtime of each subscription model. The lab plugin's own hands its turns to `runCopilotAttempt`. */
const subscription = {
  auto: "copilot",
  scripted: "copilot",
  "scripted-reasoning": "copilot",
  [sonnet.id]: "copilot",
  absent: "copilot",
  direct: "lab",
}

/** Every provider exists twice: `ours-…` runs on this plugin, and `builtin-…` on OpenClaw's own runtime. `extras` adds what would slow or change every other test: an MCP server, a context engine, and a hook that holds replies back. */
export const labConfig = ({ home, modelUrl, extras }) => {
  const provider = ({ path, ...rest }, runtime) => ({
    baseUrl: modelUrl + path,
    apiKey: secrets.apiKey,
    headers: { "X-Lab": "lab-header" },
    request: { allowPrivateNetwork: true },
    agentRuntime: { id: runtime },
    models,
    ...rest,
  })
  const pairs = Object.entries(shapes).flatMap(([name, shape]) => [
    [`ours-${name}`, provider(shape, "copilot")],
    [`builtin-${name}`, provider(shape, "openclaw")],
  ])
  const agent = (id, more) => [id, { workspace: join(home, id === "main" ? "workspace" : `workspace-${id}`), ...more }]

  return {
    models: {
      providers: {
        ...Object.fromEntries(pairs),
        guarded: provider({ ...shapes.completions, request: undefined }, "copilot"),
        alien: provider({ ...shapes.completions, api: "google-generative-ai" }, "copilot"),
        patient: provider({ ...shapes.completions, timeoutSeconds: 60 }, "copilot"),
      },
    },
    agents: {
      ownership: "explicit",
      defaults: {
        model: "github-copilot/auto",
        models: Object.fromEntries([
          ...Object.entries(subscription).map(([id, runtime]) => [
            `github-copilot/${id}`,
            { agentRuntime: { id: runtime } },
          ]),
          ...Object.keys(Object.fromEntries(pairs)).map((id) => [`${id}/tuned`, { params: tuning }]),
        ]),
        modelPolicy: { allow: [] },
        silentReply: { group: "allow" },
        systemAgent: { agentId: "main" },
      },
      // The host loads plugins and builds a model catalog for each agent, so each has several parts to play.
      entries: Object.fromEntries([
        agent("main"),
        agent("second", {
          model: { primary: "ours-completions/m", fallbacks: ["ours-responses/other"] },
          tools: { deny: ["exec", "ask_user"] },
          heartbeat: { every: "24h", target: "lab", to: "pulse" },
        }),
        agent("boxed", {
          model: "alien/m",
          sandbox: { mode: "all", backend: "lab", workspaceAccess: "none" },
          tools: { sandbox: { tools: { alsoAllow: ["gateway", "lab_echo"] } } },
        }),
      ]),
    },
    // Watching for changed skills would take a fifth of the gateway's main thread.
    skills: { load: { watch: false }, entries: { haiku: { env: { HAIKU_STYLE: "classic" } } } },
    logging: { redactPatterns: ["LAB-SECRET-\\d+"] },
    channels: { lab: { enabled: true } },
    commands: { ownerAllowFrom: ["lab:owner"] },
    ...(extras && {
      mcp: { servers: { loud: { command: process.execPath, args: [join(import.meta.dirname, "mcp-server.js")] } } },
      tools: { deny: ["loud__forbidden"] },
    }),
    plugins: {
      ...(extras && { slots: { contextEngine: "lab" } }),
      load: { paths: [join(import.meta.dirname, "lab-plugin")] },
      entries: {
        copilot: { enabled: true, config: { stallTimeoutSeconds: 8, rateLimitWaitSeconds: 2 } },
        lab: { enabled: true, config: { gates: extras === true }, hooks: { allowConversationAccess: true } },
      },
    },
  }
}
