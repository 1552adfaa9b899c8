import { randomBytes } from "node:crypto"
import { crc32, deflateSync } from "node:zlib"

const chunk = (type, data) => {
  const body = Buffer.concat([Buffer.from(type), data])
  const framed = Buffer.alloc(body.length + 8)
  framed.writeUInt32BE(data.length)
  body.copy(framed, 4)
  framed.writeUInt32BE(crc32(body), body.length + 4)
  return framed
}

const fileOf = (...chunks) => {
  const file = Buffer.concat([Buffer.from("89504e470d0a1a0a", "hex"), ...chunks, chunk("IEND", Buffer.alloc(0))])
  return { mimeType: "image/png", data: file.toString("base64") }
}

/** A real PNG, a grey square of its own shade. `padding` bytes make the file larger, and not the picture. */
export const png = (shade = 0, padding = 0) => {
  const header = Buffer.from([0, 0, 0, 8, 0, 0, 0, 8, 8, 0, 0, 0, 0])
  const rows = Buffer.concat(Array(8).fill(Buffer.from([0, ...Array(8).fill(shade % 256)])))
  return fileOf(
    chunk("IHDR", header),
    ...(padding ? [chunk("paDd", Buffer.alloc(padding, shade))] : []),
    chunk("IDAT", deflateSync(rows)),
  )
}

/** A real PNG of `side` pixels a side, all black, which takes only a few kilobytes. */
export const hugePng = (side = 12_000) => {
  const header = Buffer.from([0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0])
  header.writeUInt32BE(side)
  header.writeUInt32BE(side, 4)
  return fileOf(chunk("IHDR", header), chunk("IDAT", deflateSync(Buffer.alloc((Math.ceil(side / 8) + 1) * side))))
}

/** A real PNG of noise, which no scaling makes small. */
export const noisyPng = (width, height) => {
  const header = Buffer.from([0, 0, 0, 0, 0, 0, 0, 0, 8, 0, 0, 0, 0])
  header.writeUInt32BE(width)
  header.writeUInt32BE(height, 4)
  const rows = Array.from({ length: height }, () => Buffer.concat([Buffer.alloc(1), randomBytes(width)]))
  return fileOf(chunk("IHDR", header), chunk("IDAT", deflateSync(Buffer.concat(rows), { level: 0 })))
}

export const gif = { mimeType: "image/gif", data: "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7" }
