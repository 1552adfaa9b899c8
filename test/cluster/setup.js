import { startPostgres } from "../support/postgres.js"

export default async ({ provide }) => {
  const postgres = await startPostgres()
  provide("postgres", postgres.url)
  return postgres.close
}
