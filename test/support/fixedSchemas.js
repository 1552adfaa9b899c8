// The Effect Schemas of the fixed conversation. Their spelling may change with Effect's, and their meaning may not.
import * as Schema from "effect/Schema"

const described = (description, schema) => schema.annotate({ description })
const text = (description) => described(description, Schema.String)

const Place = Schema.Struct({ city: text("The city."), country: text("The country.") }).annotate({
  identifier: "Place",
  description: "A place on the map.",
})

export const Trip = described(
  "The trip to plan.",
  Schema.Struct({
    title: described("A short title.", Schema.String.check(Schema.isMinLength(2), Schema.isMaxLength(20))),
    code: described("Three capitals.", Schema.String.check(Schema.isPattern(/^[A-Z]{3}$/))),
    distance: described("In kilometres.", Schema.Number),
    budget: described("In euros.", Schema.Number.check(Schema.isGreaterThan(0), Schema.isLessThanOrEqualTo(5000))),
    nights: described("How many nights.", Schema.Int.check(Schema.isBetween({ minimum: 1, maximum: 30 }))),
    flexible: described("Whether the days may move.", Schema.Boolean),
    note: Schema.optional(text("Anything else.")),
    voucher: described("Null if there is none.", Schema.NullOr(Schema.String)),
    cabin: described("The class of travel.", Schema.Literals(["economy", "business"])),
    payment: described(
      "How to pay.",
      Schema.Union([
        described("By card.", Schema.Struct({ kind: Schema.Literal("card"), digits: text("The last four.") })),
        described(
          "By invoice.",
          Schema.Struct({ kind: Schema.Literal("invoice"), days: described("Due in.", Schema.Int) }),
        ),
      ]),
    ),
    guests: described(
      "Who travels.",
      Schema.Array(text("A name.")).check(Schema.isMinLength(1), Schema.isMaxLength(3)),
    ),
    seat: described("A row and a letter.", Schema.Tuple([described("The row.", Schema.Int), text("The letter.")])),
    contact: described(
      "Whom to tell.",
      Schema.Struct({ phone: described("A phone.", Schema.Struct({ number: text("With its prefix.") })) }),
    ),
    bags: described("By guest.", Schema.Record(Schema.String, described("How many bags.", Schema.Int))),
    extras: described("Nothing yet.", Schema.Struct({})),
    from: Place,
    to: Place,
  }),
)

export const Nothing = Schema.Struct({})

/** A tool's parameters with an identifier at their root. */
export const Stay = Schema.Struct({ hotel: text("The hotel's name.") }).annotate({
  identifier: "Stay",
  description: "A stay in a hotel.",
})

/** A tool's result, which the model reads as this encodes it. */
export const Planned = Schema.Struct({ leaves: Schema.DateFromString, price: Schema.NumberFromString })

/** A tool's failure, likewise. */
export const SoldOut = Schema.TaggedStruct("SoldOut", { hotel: Schema.String })

export const Verdict = described(
  "What you think of the trip.",
  Schema.Struct({
    stars: described("From one to five.", Schema.Int.check(Schema.isBetween({ minimum: 1, maximum: 5 }))),
    mood: described("In a word.", Schema.Literals(["glad", "sad"])),
    caveat: described("Null if there is none.", Schema.NullOr(Schema.String)),
    best: Place,
  }),
)
