import { afterAll } from "vitest"
import { closeSharedWorld } from "./world.js"

afterAll(closeSharedWorld)
