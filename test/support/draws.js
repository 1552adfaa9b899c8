/** How many cases a property test draws: few enough for every commit, or with `THOROUGH=1` many more. */
export const draws = (quick, thorough) => (process.env.THOROUGH ? thorough : quick)
