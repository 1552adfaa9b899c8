import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import { SqlClient } from "effect/sql/SqlClient"
import { shortDigest } from "../../domain/digest.ts"
import { hasClusterTables } from "./clusterTables.ts"
import { hashIn } from "./entryRows.ts"

const decodeStart = Schema.decodeUnknownOption(
  Schema.fromJsonString(
    Schema.Struct({
      input: Schema.Struct({
        conversation: Schema.String,
        turnId: Schema.String,
        user: Schema.optional(Schema.String),
      }),
    }),
  ),
)

/**
 * Version 0.2 had a turn's user only in its request, which is now dropped after a while. This gives it to the prompt of
 * each turn that may yet go on, so that no other user can decide on its calls.
 */
export const copyUsersFromRequests = Effect.gen(function* () {
  const sql = yield* SqlClient
  if (!(yield* hasClusterTables(sql))) return
  const requests = yield* sql`
    SELECT entity_type, substr(request.payload, 1, 16384) AS start
    FROM cluster_messages AS request LEFT JOIN cluster_replies AS reply ON reply.request_id = request.id
    WHERE tag = 'Run' AND entity_type LIKE 'copilot:%'
      AND (reply.payload IS NULL OR reply.payload LIKE '%"pending":[%' OR reply.payload LIKE '%"_tag":"Failure"%')
    ORDER BY request.id`
  for (const { entity_type, start } of requests) {
    // The ids come ahead of the prompt. A request with decisions has none.
    const [ids, prompt] = String(start).split(',"prompt":')
    const { input } = Option.getOrUndefined(decodeStart(prompt === undefined ? "" : `${ids}}}`)) ?? {}
    if (!input) continue
    const key = shortDigest(shortDigest({ name: String(entity_type).slice("copilot:".length) }), input.conversation)
    const field = `{"user":${JSON.stringify(input.user ?? "")},`
    yield* sql`
      UPDATE copilot_entries SET entry = ${field} || substr(entry, 2)
      WHERE id = (SELECT id FROM copilot_entries WHERE turn = ${hashIn(key, input.turnId)} ORDER BY place LIMIT 1)
        AND entry NOT LIKE '{"user":%'`
  }
})
