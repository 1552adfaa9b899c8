export { layer } from "../layers/sql/stores.ts"
export { importHome } from "../layers/sql/importHome.ts"

export type { StoreOptions } from "../layers/sql/stores.ts"
export type { Imported, ImportInput } from "../layers/sql/importHome.ts"
