import { crc32, deflateSync } from "node:zlib"

const chunk = (type, data) => {
  const body = Buffer.concat([Buffer.from(type), data])
  const framed = Buffer.alloc(body.length + 8)
  framed.writeUInt32BE(data.length)
  body.copy(framed, 4)
  framed.writeUInt32BE(crc32(body), body.length + 4)
  return framed
}

/** A real PNG, a grey square of its own shade. `padding` bytes make the file larger, and not the picture. */
export const png = (shade = 0, padding = 0) => {
  const header = Buffer.from([0, 0, 0, 8, 0, 0, 0, 8, 8, 0, 0, 0, 0])
  const rows = Buffer.concat(Array(8).fill(Buffer.from([0, ...Array(8).fill(shade % 256)])))
  const file = Buffer.concat([
    Buffer.from("89504e470d0a1a0a", "hex"),
    chunk("IHDR", header),
    ...(padding ? [chunk("paDd", Buffer.alloc(padding, shade))] : []),
    chunk("IDAT", deflateSync(rows)),
    chunk("IEND", Buffer.alloc(0)),
  ])
  return { mimeType: "image/png", data: file.toString("base64") }
}
