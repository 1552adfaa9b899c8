import { chromium } from "playwright-core"
import { onTestFinished } from "vitest"
import { findChromium } from "../../scripts/chromium.js"

/** A page in a browser of its own, which reaches nothing but loopback. */
export const openPage = async () => {
  const args = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  ]
  const browser = await chromium.launch({ ...findChromium(), args })
  onTestFinished(() => browser.close())
  return browser.newPage({ reducedMotion: "reduce", viewport: { width: 1100, height: 900 } })
}
