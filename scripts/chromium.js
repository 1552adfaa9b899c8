// Chromium, for the tests of pages. Run as a script, this gets one if there is none.
import { existsSync, globSync, mkdirSync, readFileSync, renameSync, rmSync } from "node:fs"
import { delimiter, join } from "node:path"
import { exec, fail, root } from "./shell.js"

const own = join(root, ".cache/chromium")

/** What to launch Chromium with: the one that `CHROMIUM` names, the set-up's own, or one on the path. */
export const findChromium = () => {
  if (process.env.CHROMIUM) return { executablePath: process.env.CHROMIUM }
  const executablePath = join(own, "usr/lib/chromium/chromium")
  if (existsSync(executablePath)) {
    const libraries = globSync(join(own, "{usr/,}lib/*-linux-gnu{,/nss,/pulseaudio}"))
    return { executablePath, env: { ...process.env, LD_LIBRARY_PATH: libraries.join(delimiter) } }
  }
  const onPath = process.env.PATH.split(delimiter)
    .flatMap((folder) => ["chromium", "chromium-browser"].map((name) => join(folder, name)))
    .find((path) => existsSync(path))
  return onPath && { executablePath: onPath }
}

/** Unpacks Debian's Chromium, and the libraries that this system lacks for it. It needs no root, and installs nothing. */
const unpackDebianChromium = () => {
  const [apt, unpacked] = [`${own}-apt`, `${own}-new`]
  for (const folder of ["lists/partial", "archives/partial"]) mkdirSync(join(apt, folder), { recursive: true })
  const settings = [`Dir::State::Lists=${apt}/lists`, `Dir::Cache=${apt}`, "Debug::NoLocking=1"]
  const options = ["-qq", ...settings.flatMap((setting) => ["--option", setting])]
  exec("apt-get", [...options, "update"])
  exec("apt-get", [...options, "install", "--download-only", "--no-install-recommends", "--yes", "chromium"])
  for (const file of globSync(join(apt, "archives/*.deb"))) exec("dpkg-deb", ["--extract", file, unpacked])
  renameSync(unpacked, own)
  rmSync(apt, { recursive: true })
}

if (import.meta.main && !findChromium()) {
  if (!existsSync("/etc/os-release") || !/^ID=debian$/m.test(readFileSync("/etc/os-release", "utf8")))
    fail("The tests of pages need Chromium. Put it on the PATH, or name it in CHROMIUM, and run this again.")
  console.log("Getting Debian's Chromium into .cache/chromium…")
  unpackDebianChromium()
}
