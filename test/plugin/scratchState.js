// OpenClaw's modules read their state folder when they load, so this runs before each of the project's test files.
import { rmSync } from "node:fs"
import { afterAll } from "vitest"
import "../support/loopback-only.cjs"
import { scratch } from "../support/system.js"

const home = scratch("plugin")
Object.assign(process.env, { HOME: home, TMPDIR: home, OPENCLAW_STATE_DIR: home })
afterAll(() => rmSync(home, { recursive: true, force: true }))
