// These are tests so that they run beside the gateway's tests. `npm run check` runs them alone.
import { expect, it } from "vitest"
import { checks } from "../../scripts/checks.js"
import { run } from "../support/package.js"

it.each(checks)("%s finds nothing", async (program, ...args) => {
  const findings = await run(program, args).then(
    () => "",
    (error) => `${error.message}\n${error.stdout}`,
  )
  expect(findings).toBe("")
})
