import type { CopilotClient } from "@github/copilot-sdk"
import type { Environment } from "../../domain/account/Identity.ts"
import { type Quota, quotaOf } from "../../domain/account/Quota.ts"
import { digest } from "../../domain/digest.ts"
import type { GitHubFetch } from "../wire/githubNetwork.ts"
import { fetchUser } from "./githubUser.ts"

const accountsRemembered = 1000

interface Account {
  readonly gitHubToken?: string
}

/** Reads accounts' quotas. `environment` is the runtime's. */
export const makeQuotaReader = (
  { rpc }: CopilotClient,
  environment: Environment,
  fetch: GitHubFetch,
  onNewPlan: () => void,
) => {
  const known = new Map<string, Quota>()
  const remember = (account: Account, quota: Quota) => {
    if (known.size >= accountsRemembered) known.clear()
    known.set(digest(account), quota)
    return quota
  }

  /** A runtime keeps its first answer for life, so each turn need not ask it again. */
  const last = async (account: Account): Promise<Quota> => {
    const remembered = known.get(digest(account))
    if (remembered) return remembered
    const { quotaSnapshots } = await rpc.account.getQuota(account)
    // This is the runtime's own user, and it has no other than the caller's.
    const { authInfo } = await rpc.account.getCurrentAuth()
    return remember(account, quotaOf(authInfo?.copilotUser, quotaSnapshots))
  }

  /** The token of the user who is logged in, and the host that it is for. */
  const loggedIn = async () => {
    const { authInfo: current } = await rpc.account.getCurrentAuth()
    const users = await rpc.account.getAllUsers()
    const whoIs = (info: typeof current) => info && digest(info.type, info.host, "login" in info && info.login)
    return { token: users.find(({ authInfo }) => whoIs(authInfo) === whoIs(current))?.token, host: current?.host }
  }

  const current = async (account: Account, signal: AbortSignal): Promise<Quota> => {
    const before = await last(account)
    const { token, host } = account.gitHubToken ? { token: account.gitHubToken, host: undefined } : await loggedIn()
    if (!token) return before
    const quota = quotaOf(await fetchUser(fetch, { token, host, environment, signal }))
    if (!quota.unit) return before
    if (quota.unit !== before.unit || quota.plan !== (before.plan ?? quota.plan)) onNewPlan()
    return remember(account, quota)
  }

  return { last, current }
}
