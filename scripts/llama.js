import { join } from "node:path"
import { root } from "./shell.js"

export const ownLlama = join(root, ".cache/llama")
export const llamaServer = join(ownLlama, "bin/llama-server")
