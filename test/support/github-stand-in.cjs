// Preloaded into OpenClaw under test. Its own provider asks GitHub about the account too, at addresses that no
// setting changes. This sends those requests to the scripted account instead.
const real = globalThis.fetch
const isGitHub = (host) => /(^|\.)(github|githubcopilot)\.com$/.test(host)

const signIn = {
  "/login/device/code": {
    device_code: "made-up-device",
    user_code: "MADE-UP",
    verification_uri: "https://github.com/login/device",
    expires_in: 600,
    interval: 0,
  },
  "/login/oauth/access_token": { access_token: "made-up-device-token" },
}

globalThis.fetch = async (input, init) => {
  const url = new URL(input.url ?? input)
  if (!isGitHub(url.hostname)) return real(input, init)
  if (url.pathname in signIn) return Response.json(signIn[url.pathname])
  const response = await real(process.env.COPILOT_API_URL + url.pathname, init)
  if (url.pathname !== "/copilot_internal/user") return response
  // OpenClaw refuses an account whose endpoint is not one of GitHub's.
  return Response.json({ ...(await response.json()), endpoints: undefined }, { status: response.status })
}
// The sign-in has an HTTP client of its own, unless the global one is marked as a test's.
if (process.argv.includes("login")) globalThis.fetch.mock = {}
