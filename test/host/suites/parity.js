import { describe } from "vitest"
import { useLab } from "../lab.js"
import { channels, duringATurn } from "../parity/channels.js"
import { checkOurs } from "../parity/compare.js"
import { continuity } from "../parity/continuity.js"
import { capabilities } from "../parity/harness.js"
import { recovery } from "../parity/recovery.js"
import { safeguards } from "../parity/safeguards.js"
import { told } from "../parity/told.js"
import { tools } from "../parity/tools.js"

const lab = useLab()

describe("what the model is told", () => checkOurs(lab, told))
describe("tools", () => checkOurs(lab, tools))
describe("channels and groups", () => checkOurs(lab, channels))
describe("during a turn", () => checkOurs(lab, duringATurn))
describe("the same conversation", () => checkOurs(lab, continuity))
describe("safeguards", () => checkOurs(lab, safeguards))
describe("recovery", () => checkOurs(lab, recovery))
describe("harness capabilities", () => checkOurs(lab, capabilities))
