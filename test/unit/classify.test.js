import { describe, expect, it } from "vitest"
import { classify, isLastingLimit } from "../../src/domain/failure/classify.ts"
import { quoteError } from "../../src/domain/failure/errorBody.ts"
import { waitInHeaders } from "../../src/domain/failure/retryAfter.ts"

const failureOf = (statusCode, error) => {
  const body = typeof error === "string" ? error : JSON.stringify(error)
  return classify({ statusCode, body, message: quoteError(body) })
}
const said = (message, more) => ({ error: { message, ...more } })

const googleLimit = (quotaId) => [
  said("You exceeded your current quota, please check your plan and billing details.", {
    code: 429,
    status: "RESOURCE_EXHAUSTED",
    details: [{ violations: [{ quotaId }] }, { retryDelay: "34s" }],
  }),
]

// The wordings follow those of OpenAI, Anthropic, Google, Azure, OpenRouter, Groq, vLLM, llama.cpp, Ollama and others.
describe("an error's reason", () => {
  it.each([
    ["context-overflow", 400, said("This model's maximum context length is 8192 tokens. However, you requested 9000.")],
    ["context-overflow", 400, said("input length and `max_tokens` exceed context limit: 198000 + 8192 > 200000")],
    [
      "context-overflow",
      400,
      { object: "error", message: "The prompt is longer than the maximum model length of 4096." },
    ],
    ["context-overflow", 400, said("This model's maximum prompt length is 131072 but the request has 140000 tokens.")],
    ["context-overflow", 400, said("Input is too long for requested model.")],
    ["context-overflow", 400, said("Your request exceeded model token limit: 262144")],
    ["context-overflow", 500, said("Too much.", { type: "exceed_context_size_error" })],
    [
      "context-overflow",
      400,
      said("Provider returned error", { metadata: { raw: JSON.stringify(said("prompt is too long")) } }),
    ],
    ["context-overflow", 400, said("Prompt exceeds max length", { code: "1261" })],
    ["context-overflow", 422, { error: "`inputs` tokens + `max_new_tokens` must be <= 8192." }],
    ["context-overflow", 413, ""],
    ["quota", 403, said("Key limit exceeded.")],
    ["quota", 429, said("Your prepayment credits are depleted.", { status: "RESOURCE_EXHAUSTED" })],
    ["rate-limit", 429, { message: "Tokens per minute limit exceeded.", code: "token_quota_exceeded" }],
    ["rate-limit", 429, said("Add more credits to raise your limit.", { code: "rate_limit_exceeded" })],
    ["transient", 503, said("The moderation service is unavailable.")],
    ["model-unavailable", undefined, said("model: m", { type: "not_found_error" })],
    ["quota", 429, said("You exceeded your current quota, please check your plan and billing details.")],
    ["quota", 403, said("Insufficient Balance")],
    ["quota", 400, said("You have reached your specified API usage limits.", { type: "invalid_request_error" })],
    ["quota", 400, said("Budget has been exceeded! Current cost: 11, Max budget: 10")],
    ["rate-limit", 429, googleLimit("GenerateRequestsPerMinutePerProject")],
    ["rate-limit", 429, "Too many tokens, please wait before trying again."],
    ["rate-limit", 403, said("API rate limit exceeded for this user.")],
    ["rate-limit", undefined, { type: "error", error: { type: "rate_limit_error", message: "Slow." } }],
    ["auth", 400, [said("API key not valid. Please pass a valid API key.", { status: "INVALID_ARGUMENT" })]],
    ["auth", 401, said("The model m is not available to this key.")],
    ["auth", 403, "Forbidden"],
    ["model-unavailable", 400, said("m/x is not a valid model ID")],
    ["model-unavailable", 404, { error: "model 'qwen3' not found" }],
    ["model-unavailable", 400, said("It is gone.", { code: "model_decommissioned" })],
    ["transient", 503, said("The model is not available yet: it is loading.")],
    ["transient", 529, said("Overloaded", { type: "overloaded_error" })],
    ["transient", undefined, said("Something went wrong upstream.")],
    ["rejected", 400, said("For model o3, 'top_p' is not supported.", { code: "unsupported_parameter" })],
    ["rejected", 403, said("Your input was flagged by moderation.")],
    ["rejected", 422, { detail: [{ msg: "Extra inputs are not permitted", input: "What is a context window?" }] }],
  ])("is %s for %s %j", (reason, status, error) => expect(failureOf(status, error).reason).toBe(reason))
})

describe("a rate limit", () => {
  it.each([
    ["Please try again in 1m30.2s.", 91],
    ["Please try again in 250ms.", 1],
    ["Your limit will reset in 1 hour and 5 minutes.", 3900],
    ["Please retry after 6 seconds.", 6],
    ["At most 10 requests per 1 minute.", undefined],
    [{ error: { type: "usage_limit_reached", resets_in_seconds: 7200 } }, 7200],
    [googleLimit("x"), 34],
  ])("that says %j has a wait of %s", (error, seconds) => expect(failureOf(429, error).retryAfterSeconds).toBe(seconds))

  it("that the runtime gives as a date has the time until then", () => {
    const message = "Please wait for your limit to reset on December 31, 2026 at 6:42 AM or switch."
    expect(classify({ statusCode: 429, message }, new Date(2026, 11, 30, 6, 42).getTime()).retryAfterSeconds).toBe(
      86_400,
    )
  })

  it.each([
    said("Per day.", { metadata: { headers: { "X-RateLimit-Reset": "1798761600000" } } }),
    said("Your limit will reset at 2027-01-01T00:00:00Z."),
  ])("that ends at the time in %j has the wait until then", (error) => {
    const report = { statusCode: 429, message: "", body: JSON.stringify(error) }
    expect(classify(report, Date.UTC(2026, 11, 31)).retryAfterSeconds).toBe(86_400)
  })

  it.each([
    [{ "retry-after": "1.5" }, 2],
    [{ "retry-after": "9", "retry-after-ms": "2500" }, 3],
    [{ "retry-after": "-1" }, undefined],
    [{ "retry-after": "soon" }, undefined],
    [{}, undefined],
  ])("with the headers %j has a wait of %s", (headers, seconds) => expect(waitInHeaders(headers, 0)).toBe(seconds))

  it("is not sat out if it is for the day", () => {
    const limits = ["Requests per day exceeded.", "Requests per minute exceeded."]
    expect(limits.map((error) => isLastingLimit(failureOf(429, error)))).toEqual([true, false])
  })
})
