import { describe, expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Redacted from "effect/Redacted"
import { homedir } from "node:os"
import { dirname, join } from "node:path"
import { inspect } from "node:util"
import { runtimeEnvironment } from "../../src/domain/account/runtimeEnvironment.ts"
import { attempt, Auth, layers } from "../../src/index.ts"
import { inWorld } from "./world.js"

const resolve = (input, environment = {}) =>
  Effect.flatMap(Auth, (auth) => auth.resolve(input)).pipe(
    Effect.provide(Layer.provide(layers.auth, layers.settings({ environment }))),
  )

const winner = ({ credential }) =>
  credential.token ? `${credential.profileId} ${Redacted.value(credential.token)}` : credential._tag

const explicit = { gitHubToken: Redacted.make("explicit"), profileId: "given", profileVersion: "1" }
const profile = { profile: { id: "stored", token: Redacted.make("profile") } }
const variables = { OPENCLAW_GITHUB_TOKEN: "a", COPILOT_GITHUB_TOKEN: "b", GH_TOKEN: "c", GITHUB_TOKEN: "d" }

describe("the credential", () => {
  it.effect.each([
    ["LoggedInUser", { useLoggedInUser: true, ...explicit, ...profile }, variables],
    ["given explicit", { ...explicit, ...profile }, variables],
    ["stored profile", profile, variables],
    ["env:OPENCLAW_GITHUB_TOKEN a", undefined, variables],
    [
      "env:COPILOT_GITHUB_TOKEN b",
      { useEnvironment: true, gitHubToken: undefined },
      { ...variables, OPENCLAW_GITHUB_TOKEN: "" },
    ],
    ["env:GH_TOKEN c", undefined, { COPILOT_GITHUB_TOKEN: "  ", GH_TOKEN: " c\n", GITHUB_TOKEN: "d" }],
    ["env:GITHUB_TOKEN d", undefined, { GITHUB_TOKEN: "d" }],
    ["LoggedInUser", undefined, {}],
  ])("is the first source that applies: %s", ([expected, credential, environment]) =>
    Effect.map(resolve({ credential }, environment), (identity) => expect(winner(identity)).toBe(expected)),
  )

  it.effect.each([
    [{ gitHubToken: explicit.gitHubToken }, "needs profileId and profileVersion"],
    [{ ...explicit, gitHubToken: Redacted.make(" ") }, "gitHubToken is empty"],
    [{ ...explicit, profileVersion: " " }, "needs profileId and profileVersion"],
    [{ profile: { id: "stored", token: undefined } }, '"stored" has no usable token'],
    [{ profile: { id: "stored", token: Redacted.make(null) } }, '"stored" has no usable token'],
    [{ ...explicit, gitHubToken: Redacted.make(undefined) }, "gitHubToken is empty"],
    [{ ...explicit, gitHubToken: "plain" }, "Redacted.make"],
    ...[{}, null, "", { useLoggedInUser: false }, { githubHost: "acme.ghe.com" }, { profile: undefined }]
      .concat([undefined, null].map((gitHubToken) => ({ ...explicit, gitHubToken })))
      .map((credential) => [credential, "The credential has no token"]),
  ])("never falls through from a source that is unusable (%#)", ([credential, message]) =>
    Effect.map(Effect.flip(resolve({ credential }, variables)), (error) =>
      expect(error).toMatchObject({ _tag: "AuthIncomplete", message: expect.stringContaining(message) }),
    ),
  )

  it.effect("from the environment is versioned by a fingerprint, and does not print", () =>
    Effect.gen(function* () {
      const [before, after] = [
        yield* resolve({}, { GH_TOKEN: "secret-one" }),
        yield* resolve({}, { GH_TOKEN: "secret-two" }),
      ]
      expect(before.credential.profileVersion).toMatch(/^[\da-f]{64}$/)
      expect(before.credential.profileVersion).not.toBe(after.credential.profileVersion)
      expect(inspect(before, { depth: 9 }) + JSON.stringify(before)).not.toContain("secret-one")
    }),
  )

  it.effect("plays no part in BYOK", () =>
    Effect.map(resolve({ endpoint: {}, credential: explicit }, variables), (identity) =>
      expect(winner(identity)).toBe("None"),
    ),
  )

  it.effect(
    "goes to the client and the session, and for the logged-in user to neither",
    inWorld({}, function* ({ sdk }) {
      yield* attempt({ prompt: "hi", credential: explicit })
      yield* attempt({ prompt: "hi", credential: { useLoggedInUser: true } })
      const tokens = (specs) => specs.map(({ token }) => token && Redacted.value(token))
      expect(tokens(sdk.starts)).toEqual(["explicit", undefined])
      expect(tokens(sdk.created)).toEqual(["explicit", undefined])
      expect(sdk.starts.map(({ useLoggedInUser }) => useLoggedInUser)).toEqual([false, true])
    }),
  )
})

describe("the home", () => {
  const agents = join(homedir(), ".openclaw/agents")

  it.effect.each([
    ["/given", { copilotHome: " /given/ ", agentDir: "/agent", agentId: "a" }],
    [join(homedir(), "given"), { copilotHome: "~/given" }],
    ["/agent/copilot", { agentDir: "/agent", agentId: "a" }],
    [join(agents, "work/copilot"), { agentId: " Work " }],
    [join(agents, "main/copilot"), {}],
  ])("is %s", ([expected, input]) => Effect.map(resolve(input), ({ home }) => expect(home).toBe(expected)))

  it.effect(
    "is the layer's own if the attempt names a blank one",
    inWorld({ settings: { copilotHome: "/app" } }, function* () {
      expect((yield* (yield* Auth).resolve({ copilotHome: "", agentId: " " })).home).toBe("/app")
    }),
  )

  it.effect("stays in its folder, and apart from others, whatever the agent id", () =>
    Effect.gen(function* () {
      const ids = ["..", "../../etc", "/etc", "a/b", "a_b", "a\\b", ".", "x".repeat(999)]
      const homes = (yield* Effect.forEach(ids, (agentId) => resolve({ agentId }))).map(({ home }) => home)
      expect(homes.map((home) => dirname(dirname(home)))).toEqual(ids.map(() => agents))
      expect(new Set(homes).size).toBe(ids.length)
    }),
  )
})

it.effect.each([
  [explicit, "github.com"],
  [profile, "github.com"],
  [{ useEnvironment: true, githubHost: " GitHub.com/" }, "github.com"],
  [{ ...profile, githubHost: "acme.ghe.com" }, "acme.ghe.com"],
  [{ ...profile, useLoggedInUser: true }, undefined],
  [undefined, undefined],
])("GH_HOST serves only for the environment's token and a login: %#", ([credential, host]) =>
  Effect.map(resolve({ credential }, { ...variables, GH_HOST: "other.ghe.com" }), ({ githubHost }) =>
    expect(githubHost).toBe(host),
  ),
)

it("the runtime's environment has what it needs for proxies, CAs and enterprise hosts, and no secret", () => {
  const needed = {
    PATH: "/bin",
    https_proxy: "http://p",
    HTTPS_PROXY: "http://p",
    NO_PROXY: "n",
    NODE_EXTRA_CA_CERTS: "ca",
    COPILOT_API_URL: "u",
  }
  const withheld = {
    ...variables,
    AWS_SECRET_ACCESS_KEY: "s",
    NODE_OPTIONS: "o",
    COPILOT_PROVIDER_API_KEY: "k",
    COPILOT_SKILLS_DIRS: "d",
  }
  expect(runtimeEnvironment({ ...needed, ...withheld }, "/home", "acme.ghe.com")).toEqual({
    ...needed,
    XDG_CACHE_HOME: "/home/cache",
    COPILOT_STRIP_REASONING_ON_RESUME: "false",
    COPILOT_CLI_DISABLE_WEBSOCKET_RESPONSES: "true",
    COPILOT_GH_HOST: "acme.ghe.com",
  })
})
