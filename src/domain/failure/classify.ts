import { clip } from "../history/Message.ts"
import { readErrorBody } from "./errorBody.ts"
import { type FailureReason, type FailureReport, ModelCallFailed } from "./Failure.ts"
import { proxyLoginFix } from "./network.ts"
import { waitInWords } from "./retryAfter.ts"

interface Rule {
  readonly reason: FailureReason
  /** The rule holds for any of these statuses, and for any error whose codes or words match `says`. */
  readonly statuses?: ReadonlyArray<number> | RegExp
  readonly says?: ReadonlyArray<RegExp>
  readonly advice?: string
}

const shortenTheSetup = "Shorten the instructions, offer fewer tools, or use a model with a larger context window."

/** GitHub's answers that hold for every model, and that no retry mends. */
const accountRules: ReadonlyArray<Rule> = [
  {
    reason: "auth",
    says: [/Personal Access Tokens?.{0,12}not supported|Copilot Requests\W* permission/i],
    advice:
      "Sign in through GitHub's device login, or make a fine-grained personal access token with the permission " +
      '"Copilot Requests". A classic token (ghp_) cannot use Copilot.',
  },
  {
    reason: "auth",
    says: [
      /not authorized to use this Copilot feature|policy to be enabled|denied by Copilot policy|models_forbidden/i,
    ],
    advice:
      'An owner of the organization or enterprise must enable the policy "Copilot CLI" in its Copilot settings on ' +
      "GitHub. If the account is in none, check that its Copilot plan is active.",
  },
  {
    reason: "quota",
    says: [/billing_not_configured/i],
    advice:
      "Choose who pays for the usage in the Copilot settings on GitHub, or have the organization's owner set up billing.",
  },
  {
    reason: "rejected",
    statuses: [466],
    says: [/client_not_supported|\bHTTP 466\b/i],
    advice: "GitHub no longer serves this version of the Copilot runtime. Update openclaw-copilot-effect.",
  },
  { reason: "rejected", statuses: [407], advice: proxyLoginFix },
]

/**
 * The first rule that holds decides. Servers disagree on statuses, so an exact code comes before a status,
 * and a status before words that other errors use too.
 */
const rules: ReadonlyArray<Rule> = [
  ...accountRules,
  { reason: "context-overflow", says: [/static_context_blocked/], advice: shortenTheSetup },
  { reason: "context-overflow", statuses: [413], says: [/request_too_large/] },
  {
    reason: "quota",
    statuses: [402],
    says: [/insufficient_quota|billing_(hard_limit|not_active|error)|credits are depleted/i],
  },
  // Several providers call a limit for the minute a quota, or advise buying credits.
  { reason: "rate-limit", says: [/RESOURCE_EXHAUSTED|rate_limit_(exceeded|error)/, /per.?(second|minute|hour)/i] },
  {
    reason: "quota",
    says: [
      /^quota\b|quota_exceeded|exceeded your current quota|(spend(ing)?|key) limit|specified API usage limits/i,
      /insufficient.(\w+ )?(quota|credit|balance|funds)|credit balance|(out of|more|all available) credits/i,
      /budget.(has been )?exceeded|余额不足|欠费/i,
    ],
  },
  { reason: "rate-limit", statuses: [429], says: [/rate.?limit(ed|_|error)|too_many_requests|throttling/i] },
  // GitHub gives this status 401, though it is about the model's earlier reasoning.
  { reason: "rejected", says: [/not belong to this connection/i] },
  { reason: "auth", statuses: [401], says: [/invalid_api_key|authentication_error|API key not valid/i] },
  {
    reason: "context-overflow",
    says: [
      /max_prompt_tokens|context.(length|window|size|limit)|max(imum)?.(prompt|model|sequence).len/i,
      /(prompt|input) (is |was )?too (long|large)|(prompt|input) (token count|length).{0,40}exceed/i,
      /too many (input )?tokens|exceeded model token limit|too large for model|reduce the length of the/i,
      /range of input length|prompt exceeds max|inputs. tokens \+ .max_new_tokens|上下文.{0,4}(过长|超)/i,
    ],
  },
  {
    reason: "rejected",
    says: [/(unsupported|unknown)_(parameter|value)/],
    advice: "Take that setting out, or change it.",
  },
  {
    reason: "model-unavailable",
    statuses: [404],
    says: [
      /no_available_model_endpoints|model_(not_found|not_supported|decommissioned)|DeploymentNotFound|not_found_error/i,
    ],
  },
  { reason: "transient", statuses: /^(5..|408|425)$/, says: [/overloaded_error|server_error|tool_use_failed/] },
  {
    reason: "rejected",
    says: [
      /content.?(filter|policy|management policy)|moderation|\brefusal\b/i,
      /reason (safety|sensitive|recitation|prohibited|blocklist)/i,
    ],
    advice: "Put the request another way, or use another model.",
  },
  { reason: "rate-limit", says: [/rate limit|too many requests/i] },
  {
    reason: "model-unavailable",
    says: [
      /model.{0,80}(not.(found|supported|available|enabled)|does not exist)/i,
      /(unknown|unsupported|invalid|not a valid|no such).model/i,
    ],
  },
  { reason: "auth", statuses: [403], says: [/^auth|permission_error|not authenticated|No GitHub OAuth token/i] },
  { reason: "rejected", statuses: /^\d/, says: [/invalid_(request|prompt|argument)/i] },
  // The runtime names the status of its own calls to GitHub only in words.
  { reason: "auth", says: [/\b40[13]\b/] },
]

const longestDetail = 1000

const holds = ({ statuses = [], says = [] }: Rule, status: number | undefined, text: string) =>
  (statuses instanceof RegExp ? statuses.test(String(status)) : statuses.some((each) => each === status)) ||
  says.some((pattern) => pattern.test(text))

/** The one place that decides why a model call failed. Given `now`, it also reads a wait that is stated as a date. */
export const classify = (report: FailureReport, now?: number): ModelCallFailed => {
  const { message, errorType, errorCode, statusCode, body } = report
  const said = body ? readErrorBody(body) : { words: message, codes: [], status: undefined }
  const status = statusCode === undefined || statusCode < 300 ? (said.status ?? statusCode) : statusCode
  const text = [errorType, errorCode, ...said.codes, said.words].filter(Boolean).join(" ")
  const { reason = "transient", advice } = rules.find((rule) => holds(rule, status, text)) ?? {}
  const waits = reason === "rate-limit" || reason === "quota"
  return new ModelCallFailed({
    reason,
    advice: report.advice ?? advice,
    status,
    detail: clip(message, longestDetail),
    retryAfterSeconds: report.retryAfterSeconds ?? (waits ? waitInWords(`${body} ${message}`, now) : undefined),
    replaySafe: true,
  })
}

/** A reply that ends for such a reason has failed, though its stream is whole. */
export const brokenOff = (finishReason = ""): FailureReport | undefined => {
  const [cause] =
    /error|abort|content_filter|safety|sensitive|recitation|prohibited|blocklist|malformed|insufficient/i.exec(
      finishReason,
    ) ?? []
  return cause ? { message: `the provider broke the reply off (finish reason ${cause})` } : undefined
}

/** A limit for the day or longer that states no wait. No turn can sit it out. */
export const isLastingLimit = ({ detail, retryAfterSeconds }: ModelCallFailed): boolean =>
  retryAfterSeconds === undefined && /daily|weekly|monthly|per.?(day|week|month)|usage.limit/i.test(detail)

export const needsShorterHistory = ({ reason, advice }: ModelCallFailed): boolean =>
  reason === "context-overflow" && advice !== shortenTheSetup

/** The provider refused what it is sent only because it took it before: its own opaque reasoning, or an image. */
export const refusesOrigin = ({ reason, detail }: ModelCallFailed): boolean =>
  reason === "rejected" &&
  /encrypted|signature|thinking.{0,40}block|reasoning.{0,3} item|this connection|image/i.test(detail)

/** The server has refused the request, in words that no rule knows. */
export const isUnplaced = ({ reason, advice, status = 0 }: ModelCallFailed): boolean =>
  reason === "rejected" && advice === undefined && status >= 400

/** The token, the account or the network must be changed, and the advice says how. No model would fare better. */
export const needsSetUp = ({ advice, detail }: ModelCallFailed): boolean =>
  advice !== undefined && (detail.startsWith("Cannot reach") || accountRules.some((rule) => rule.advice === advice))
