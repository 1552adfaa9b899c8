import * as Effect from "effect/Effect"
import type { ServerResponse } from "node:http"

type Headers = Readonly<Record<string, string>>

/** Where the runtime reads the answer to one of its requests. */
export interface Outlet {
  readonly state: () => "new" | "started" | "ended"
  readonly start: (status: number, headers: Headers) => void
  /** It waits for a slow reader, which so slows the server instead of filling our memory. */
  readonly write: (chunk: Uint8Array | string) => Effect.Effect<void>
  readonly end: (last?: string) => void
  /** A stream that was cut must look cut to the runtime, not complete. */
  readonly cut: () => void
}

export const refuse = (outlet: Outlet, status: number, message: string): void => {
  outlet.start(status, { "content-type": "application/json", connection: "close" })
  outlet.end(JSON.stringify({ error: { message } }))
}

/** For a request to the BYOK proxy. */
export const socketOutlet = (response: ServerResponse): Outlet => ({
  state: () => (response.writableEnded ? "ended" : response.headersSent ? "started" : "new"),
  start: (status, headers) => void response.writeHead(status, headers),
  write: (chunk) =>
    response.write(chunk)
      ? Effect.void
      : Effect.callback<void>((resume) => void response.once("drain", () => resume(Effect.void))),
  end: (last) => void response.end(last),
  cut: () => void response.destroy(),
})

/** For a request to the SDK's handler. */
export const responseOutlet = (): Outlet & { readonly response: Promise<Response> } => {
  const response = Promise.withResolvers<Response>()
  let state: ReturnType<Outlet["state"]> = "new"
  let stream: ReadableStreamDefaultController<Uint8Array> | undefined
  let onRead: (() => void) | undefined

  const put = (chunk: Uint8Array | string) => stream?.enqueue(typeof chunk === "string" ? Buffer.from(chunk) : chunk)

  return {
    response: response.promise,
    state: () => state,
    start: (status, headers) => {
      state = "started"
      const body = new ReadableStream<Uint8Array>({
        start: (controller) => void (stream = controller),
        pull: () => onRead?.(),
        cancel: () => void (stream = undefined),
      })
      response.resolve(new Response(body, { status, headers }))
    },
    write: (chunk) => {
      put(chunk)
      return (stream?.desiredSize ?? 1) > 0
        ? Effect.void
        : Effect.callback<void>((resume) => void (onRead = () => resume(Effect.void)))
    },
    end: (last) => {
      state = "ended"
      if (last) put(last)
      stream?.close()
    },
    cut: () => {
      const error = new Error("The reply was cut off.")
      response.reject(error)
      stream?.error(error)
    },
  }
}
