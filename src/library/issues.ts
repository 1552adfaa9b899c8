import type * as Schema from "effect/Schema"
import * as SchemaIssue from "effect/SchemaIssue"

const format = SchemaIssue.makeFormatterStandardSchemaV1()

/** What did not fit a Schema, in one line. */
export const describeIssues = ({ issue }: Schema.SchemaError): string =>
  format(issue)
    .issues.map(({ path = [], message }) => (path.length > 0 ? `${path.map(String).join(".")}: ${message}` : message))
    .join("; ")
