import { describe } from "vitest"
import { useOwnLab } from "../host/lab.js"
import { channels, duringATurn } from "../host/parity/channels.js"
import { checkBuiltin } from "../host/parity/compare.js"
import { capabilities } from "../host/parity/harness.js"
import { told } from "../host/parity/told.js"
import { tools } from "../host/parity/tools.js"

const lab = await useOwnLab()

describe("the built-in runtime gives what the parity scenarios expect", () =>
  checkBuiltin(lab, [told, tools, channels, duringATurn, capabilities].flat()))
