// The app's own table: who its users are, and what each may spend.
import { Config, Context, Effect, Layer, Redacted, Schema } from "effect"
import { SqlClient, SqlSchema } from "effect/sql"
import { hash } from "node:crypto"

const Account = Schema.Struct({ name: Schema.String, model: Schema.String, credits: Schema.Finite })

const make = Effect.gen(function* () {
  const sql = yield* SqlClient.SqlClient
  yield* sql`CREATE TABLE IF NOT EXISTS users (name TEXT PRIMARY KEY, session TEXT, model TEXT, credits REAL)`
  const hashOf = (session: Redacted.Redacted) => hash("sha256", Redacted.value(session))

  // A real app has a sign-up here. These two get their sessions from SESSION_ann and SESSION_bob.
  for (const [name, credits] of Object.entries({ ann: 500, bob: 50 })) {
    const session = hashOf(yield* Config.Redacted(`SESSION_${name}`))
    yield* sql`
      INSERT INTO users VALUES (${name}, ${session}, 'auto', ${credits})
      ON CONFLICT (name) DO UPDATE SET session = excluded.session`
  }

  const findBy = (column: string) =>
    SqlSchema.findOne({
      Request: Schema.String,
      Result: Account,
      execute: (value) => sql`SELECT name, model, credits FROM users WHERE ${sql(column)} = ${value}`,
    })

  return {
    byName: findBy("name"),
    bySession: (session: Redacted.Redacted) => findBy("session")(hashOf(session)),
    charge: (name: string, credits: number) =>
      sql`UPDATE users SET credits = credits - ${credits} WHERE name = ${name}`,
    // A real app keeps each user's token, and renews it when it is old or has been rejected.
    tokenOf: (name: string) => Config.Redacted(`TOKEN_${name}`),
  }
})

export class Users extends Context.Service<Users, Effect.Success<typeof make>>()("Users") {
  static readonly layer = Layer.effect(Users, make)
}
