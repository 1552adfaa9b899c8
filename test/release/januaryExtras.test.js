// The parity scenarios that need a gateway of their own, on the stand-in for OpenClaw's January release.
import { useOwnLab } from "../host/lab.js"
import { checkAllOfOurs } from "../host/parity/compare.js"
import { extras } from "../host/parity/harness.js"

checkAllOfOurs(await useOwnLab({ january: true, extras: true }), extras)
