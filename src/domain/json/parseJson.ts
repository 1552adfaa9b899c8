import * as Schema from "effect/Schema"

/** None for text that is not JSON. */
export const parseJson = Schema.decodeUnknownOption(Schema.fromJsonString(Schema.Unknown))
