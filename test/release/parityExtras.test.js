// The parity scenarios that need a gateway of their own.
import { useOwnLab } from "../host/lab.js"
import { compare } from "../host/parity/compare.js"
import { extras } from "../host/parity/harness.js"

compare(await useOwnLab({ extras: true }), extras)
