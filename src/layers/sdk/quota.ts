import type { CopilotClient } from "@github/copilot-sdk"
import { digest } from "../../domain/digest.ts"
import { type Quota, quotaOf } from "../../domain/Quota.ts"

const accountsRemembered = 1000

/** Reads an account's quota from a runtime. That keeps its first answer for life, so each turn need not ask again. */
export const makeQuotaReader = ({ rpc }: CopilotClient, isLocal: boolean) => {
  const known = new Map<string, Quota>()

  const ask = async (account: { readonly gitHubToken?: string }) => {
    const { quotaSnapshots } = await rpc.account.getQuota(account)
    // This is the runtime's own user. A local one has no other than the caller's, and a server may.
    const { authInfo } = isLocal ? await rpc.account.getCurrentAuth() : {}
    return quotaOf(quotaSnapshots, authInfo?.copilotUser)
  }

  return async (account: { readonly gitHubToken?: string }): Promise<Quota> => {
    const key = digest(account)
    const quota = known.get(key) ?? (await ask(account))
    if (known.size >= accountsRemembered) known.clear()
    known.set(key, quota)
    return quota
  }
}
