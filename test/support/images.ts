import { crc32, deflateSync } from "node:zlib";

function chunk(type, data) {
  const body = Buffer.concat([Buffer.from(type), data]);
  const word = (value) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
  return Buffer.concat([word(data.length), body, word(crc32(body))]);
}

/** A PNG of one grey pixel. */
export const png = (shade = 0) =>
  Buffer.concat([
    Buffer.from("89504e470d0a1a0a", "hex"),
    chunk("IHDR", Buffer.from("00000001000000010800000000", "hex")),
    chunk("IDAT", deflateSync(Buffer.from([0, shade]))),
    chunk("IEND", Buffer.alloc(0)),
  ]);

export const PDF = Buffer.from("%PDF-1.4\ntrailer<</Root<</Pages<</Kids[<</MediaBox[0 0 9 9]>>]>>>>>>\n%%EOF\n");
