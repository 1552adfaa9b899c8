// The page. It keeps nothing: after a reload it reads the history, and follows the newest turn.
import { Effect, Stream } from "effect"
import { FetchHttpClient, HttpClient, HttpClientRequest } from "effect/http"
import { HttpApiClient } from "effect/http-api"
import type { Row, ToolCall, TurnEvent } from "openclaw-copilot-effect/schemas"
import { Api } from "./api.ts"

const add = <Tag extends keyof HTMLElementTagNameMap>(parent: Element, tag: Tag, textContent = "", className = "") =>
  parent.appendChild(Object.assign(document.createElement(tag), { textContent, className }))

const [log, form] = [add(document.body, "main"), add(document.body, "form")]
const input = Object.assign(add(form, "input"), {
  ariaLabel: "Message",
  placeholder: "Try: refund 250",
  required: true,
})
add(form, "button", "Send")

const { chats } = await HttpApiClient.make(Api, {
  baseUrl: location.origin,
  transformClient: HttpClient.mapRequest(HttpClientRequest.bearerToken(location.hash.slice(1))),
}).pipe(Effect.provide(FetchHttpClient.layer), Effect.runPromise)
const params = { chat: "help" }

const showError = (error: unknown) => add(log, "p", (error instanceof Error && error.message) || "Sign in.", "error")

const run = (work: Effect.Effect<unknown, unknown>) => void Effect.runPromise(work).catch(showError)

const showRow = ({ role, text }: Row) => text && add(log, "p", text, role)

const clearApprovals = () => log.querySelectorAll(".approval").forEach((card) => card.remove())

const showApproval = ({ id, name, arguments: given }: ToolCall) => {
  const card = add(log, "p", `${name} ${JSON.stringify(given)} `, "approval")
  for (const [label, approved] of Object.entries({ Approve: true, Deny: false }))
    add(card, "button", label).onclick = () => {
      clearApprovals()
      run(showTurn(chats.decide({ params, payload: [{ id, approved }] })))
    }
}

const showTurn = <E, Later>(request: Effect.Effect<Stream.Stream<TurnEvent, Later>, E>) => {
  let reply: HTMLElement | undefined
  const show = (event: TurnEvent) => {
    if (event._tag === "TextDelta") (reply ??= add(log, "p", "", "assistant")).append(event.delta)
    if (event._tag === "TextReplaced") reply?.replaceChildren(event.text)
    if (event._tag === "Replied") reply = undefined
    if (event._tag === "ToolFinished") showRow(event.result)
    if (event._tag === "Finished") event.result.pending?.forEach(showApproval)
  }
  return Stream.runForEach(Stream.unwrap(request), (event) => Effect.sync(() => show(event)))
}

form.onsubmit = (event) => {
  event.preventDefault()
  const prompt = input.value
  form.reset()
  clearApprovals()
  showRow({ role: "user", text: prompt })
  run(showTurn(chats.send({ params: { ...params, turnId: crypto.randomUUID() }, payload: { prompt } })))
}

Object.assign(add(form, "button", "Erase my chats"), { type: "button" }).onclick = () =>
  run(Effect.map(chats.erase(), () => log.replaceChildren()))

run(
  Effect.gen(function* () {
    const { entries } = yield* chats.history({ params })
    const turnId = entries.at(-1)?.turnId
    // `follow` tells the newest turn from its start, and so only its prompt is shown from the history.
    for (const entry of entries) if (entry.turnId !== turnId || entry.row.role === "user") showRow(entry.row)
    if (turnId !== undefined) yield* showTurn(chats.follow({ params: { ...params, turnId } }))
  }),
)
