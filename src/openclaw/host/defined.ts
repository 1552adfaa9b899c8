type Defined<T> = { [Key in keyof T as undefined extends T[Key] ? never : Key]: T[Key] } & {
  [Key in keyof T as undefined extends T[Key] ? Key : never]?: Exclude<T[Key], undefined>
}

/** `T` with undefined allowed in each optional field. */
export type Loose<T> = { [Key in keyof T]: T[Key] | (undefined extends T[Key] ? undefined : never) }

/** Leaves out the fields that are undefined. The host's types let an optional field be absent, but not undefined. */
export function defined<T extends object>(fields: T): Defined<T>
export function defined(fields: object): object {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined))
}
