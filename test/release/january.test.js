// The parity suite, with the plugin on the stand-in for OpenClaw's January release.
import { useOwnLab } from "../host/lab.js"
import { channels, duringATurn } from "../host/parity/channels.js"
import { checkAllOfOurs } from "../host/parity/compare.js"
import { continuity } from "../host/parity/continuity.js"
import { capabilities } from "../host/parity/harness.js"
import { recovery } from "../host/parity/recovery.js"
import { safeguards } from "../host/parity/safeguards.js"
import { told } from "../host/parity/told.js"
import { tools } from "../host/parity/tools.js"

const lab = await useOwnLab({ january: true })

checkAllOfOurs(lab, [told, tools, channels, duringATurn, continuity, safeguards, recovery, capabilities].flat())
