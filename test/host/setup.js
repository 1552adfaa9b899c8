import { renameSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { placeForLab, startLab } from "./gateway.js"

/**
 * One gateway for all host tests. It boots while the other projects' tests run, so this does not wait for it:
 * `useLab` does, for the file `booted`, which is empty or says what went wrong.
 */
export default async ({ provide }) => {
  const place = await placeForLab()
  const booted = join(place.home, "booted")
  provide("lab", { ...place, booted })

  const report = (failure) => {
    writeFileSync(`${booted}.new`, failure)
    renameSync(`${booted}.new`, booted)
  }
  const booting = startLab(place).then(
    (stop) => (report(""), stop),
    (error) => report(error.stack),
  )
  return async () => {
    await (
      await booting
    )?.()
    rmSync(place.home, { recursive: true, force: true })
  }
}
