import { type Identity, tokenVariables } from "../account/Identity.ts"
import { classify } from "./classify.ts"
import type { FailureReport, ModelCallFailed } from "./Failure.ts"
import { AuthIncomplete } from "./refusals.ts"

/** Why the runtime would not answer a question about an account. */
export const explainRefusal = (
  { credential, home }: Identity,
  { message, report }: { readonly message: string; readonly report?: FailureReport | undefined },
): AuthIncomplete | ModelCallFailed =>
  credential._tag === "LoggedInUser" && /not authenticated/i.test(message)
    ? new AuthIncomplete({
        reason: "signed-out",
        message: `There is no GitHub credential. Set ${tokenVariables[1]}, or sign in with the Copilot CLI while COPILOT_HOME is ${home}.`,
      })
    : classify(report ?? { message })
