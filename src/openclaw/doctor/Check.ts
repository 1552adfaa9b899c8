export interface Check {
  readonly name: string
  readonly ok: boolean
  readonly detail: string
  readonly fix?: string
}

export const pass = (name: string, detail: string): Check => ({ name, ok: true, detail })
export const fail = (name: string, detail: string, fix: string): Check => ({ name, ok: false, detail, fix })
