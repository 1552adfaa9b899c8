export { layer } from "../layers/sql/stores.ts"
export { importHome } from "../layers/sql/importHome.ts"

export type { Namespace } from "../layers/sql/Database.ts"
export type { StoreOptions } from "../layers/sql/stores.ts"
export type { Imported, ImportInput } from "../layers/sql/importHome.ts"
