export { layer } from "../layers/sql/stores.ts"
export { importHome } from "./sql/importHome.ts"

export type { StoreOptions } from "../layers/sql/stores.ts"
export type { Imported, ImportInput } from "./sql/importHome.ts"
