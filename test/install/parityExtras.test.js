// The parity scenarios that need a gateway of their own.
import { beforeAll } from "vitest"
import { useLab } from "../host/lab.js"
import { compare } from "../host/parity/compare.js"
import { extras } from "../host/parity/harness.js"
import { placeForLab, startLab } from "../host/setup.js"

const place = { ...(await placeForLab()), extras: true }
beforeAll(() => startLab(place))
compare(useLab(place), extras)
