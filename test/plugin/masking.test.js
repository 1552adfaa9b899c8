// Masking on a host whose `sanitizeToolResult` no longer masks, compared with what that function does on 2026.9.6.
import { globSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, it, vi } from "vitest"
import { maskAll, maskResult, maskText } from "../../src/openclaw/host/masking.ts"
import { withEnvFileMasked } from "../../src/openclaw/tools/output.ts"
import { root } from "../support/system.js"

vi.mock("openclaw/plugin-sdk/agent-harness-runtime", async (importReal) => {
  const { default: january } = await import("../support/january.cjs")
  const real = await importReal()
  const changed = january.exportsOf("agent-harness-runtime", real)
  return { ...Object.fromEntries(Object.keys(real).map((name) => [name, undefined])), ...changed }
})
const { sanitizeToolResult: onOldHost } = await vi.importActual("openclaw/plugin-sdk/agent-harness-runtime")

const mask = (text, config) => maskText(config, text)
const secret = "Zq7madeUp4Xw9secretValue2Kp8"
const hides = (text) => !text.includes(secret.slice(6, -4))

describe("a credential is masked", () => {
  it.each([
    `const token = "ghp_${secret}0123456789"`,
    `OPENAI_API_KEY=sk-proj-${secret}`,
    `{"note":"first\\nsk-proj-${secret}"}`,
    `curl -H "Authorization: Bearer ${secret}"`,
    `{"authorization": "Basic ${secret}"}`,
    `postgres://admin:${secret}@db.example.test/app`,
    `https://x-access-token:${secret}@example.test/repo.git`,
    `https://example.test/?access_token=${secret}&page=2`,
    `postgres://admin:ab\\n${secret}@db.example.test/app`,
    `login --password 'ab\\t${secret}'`,
    `apiKey: correct.horse.${secret}`,
    `Authorization: string ${secret}`,
    `{"authorization": "Token ${secret}"}`,
    `deploy --api-key=${secret} --password ${secret}`,
    `aws_secret_access_key = ${secret}0123456789/+`,
    `-----BEGIN PRIVATE KEY-----\n${secret}\n-----END PRIVATE KEY-----`,
  ])("in %j", (text) => expect(mask(text)).toSatisfy(hides))

  it("by the operator's pattern, also one that spans an assignment", () => {
    const config = { logging: { redactPatterns: ["door_token=(\\w+)"] } }
    expect([mask(`door_token=${secret}`), mask(`door_token=${secret}`, config)].map(hides)).toEqual([false, true])
  })

  it("wherever 2026.9.6 masks it, whatever its name and spelling", () => {
    const names =
      `token key secret password pass apiKey api_key api-key API_KEY apikey x-api-key X-Auth-Token x-goog-api-key
      X-OpenClaw-Token Authorization proxy-authorization Cookie access_token client_secret privateKey jwt credential cvv
      paymentCredential shared_payment_token SecretAccessKey aws-secret-access-key DB_PASSWORD db.password`.split(/\s+/)
    const values = [secret, `Bearer ${secret}`, `${secret}0123456789/+`, `${secret}.${secret}`, `${secret}&page=2`]
    const forms = (name, value) =>
      ["", "--", "run ", "https://example.test/?", "body: ", "a=1&"].flatMap((before) => [
        ...["=", " = ", ": ", " "].flatMap((between) =>
          ["", '"', "'"].map((q) => before + name + between + q + value + q),
        ),
        `${before}{"${name}": "${value}"}`,
        `${before}{\\"${name}\\":\\"${value}\\"}`,
      ])
    const masked = names
      .flatMap((name) => values.flatMap((value) => forms(name, value)))
      .filter((text) => hides(onOldHost(text)))
    expect(masked.length).toBeGreaterThan(3000)
    expect(masked.filter((text) => !hides(mask(text)))).toEqual([])
  })

  it("in a result's details and a call's arguments, by its field's name", () => {
    const details = {
      login: { password: secret },
      lines: [`Bearer ${secret}`],
      door: { password: 1234 },
      error: { code: "E_LOCKED" },
      code: 404,
    }
    for (const masked of [maskResult({}, { content: [], details }).details, maskAll(details)]) {
      expect(JSON.stringify(masked)).toSatisfy(hides)
      expect(masked).toMatchObject({ door: { password: "***" }, error: { code: "E_LOCKED" }, code: 404 })
    }
  })

  it.each([".env", "app/.env.local", "prod.env"])("in %s, whatever it looks like", (path) => {
    const result = { content: [{ type: "text", text: `DB_PASSWORD=${secret}` }], details: {} }
    const read = (file) => withEnvFileMasked({ name: "read", args: { path: file } }, result).content[0].text
    expect([read(path), read("env.ts")].map(hides)).toEqual([true, false])
  })
})

describe("source code stays as it is", () => {
  it.each([
    "const token = getToken(user)",
    "const API_KEY = process.env.API_KEY",
    "login({ password: form.password, secret: true })",
    "client = Client(api_key=settings.api_key, token=token)",
    "interface Options { apiKey: string }",
    "const options = { apiKey: config.apiKey }",
    "headers: { authorization: `Bearer ${token}` }",
    "self.access_token = response.json()['access_token']",
    '{ "token": "identifier" }',
    'headers: { "Authorization": "Bearer " + token }',
    "authorization: {\n  params: { scope },\n}",
    "authorization:\n  credentials_file: /etc/prometheus/token",
  ])("%j", (line) => expect(mask(line)).toBe(line))

  it("beside a secret", () =>
    expect(mask(`Bearer ${secret}\n<div class="grid-cols-auto-fill">`)).toContain('"grid-cols-auto-fill"'))

  it("in each line of this project that 2026.9.6 leaves alone", () => {
    const lines = globSync(join(root, "src/**/*.ts")).flatMap((path) => readFileSync(path, "utf8").split("\n"))
    const spared = lines.filter(
      (line) => /key|token|secret|pass|auth|credential/i.test(line) && onOldHost(line) === line,
    )
    expect(spared.length).toBeGreaterThan(500)
    expect(spared.filter((line) => mask(line) !== line)).toEqual([])
  })
})

it("what clients are shown has no image's bytes, and is cut after it is masked", () => {
  const content = [
    { type: "text", text: `${"x ".repeat(3990)}sk-proj-${secret} and more` },
    { type: "image", mimeType: "image/png", data: "AAAA" },
  ]
  const shown = maskResult({}, { content })
  expect(shown).toEqual(onOldHost({ content }))
  expect(shown.content[0].text).not.toContain("madeUp")
})
