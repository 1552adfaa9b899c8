import type { SessionHooks } from "@github/copilot-sdk"

/** The same hooks, and word of each that throws. The SDK goes on without it, and tells no one. */
export const watchedHooks = (hooks: SessionHooks, onThrow: (hook: string, error: unknown) => void): SessionHooks =>
  new Proxy(
    { ...hooks },
    {
      get: (target, name) => {
        const hook: unknown = Reflect.get(target, name)
        if (typeof hook !== "function") return hook
        return async (...args: Array<unknown>): Promise<unknown> => {
          try {
            return await Reflect.apply(hook, undefined, args)
          } catch (error) {
            onThrow(String(name), error)
            throw error
          }
        }
      },
    },
  )
