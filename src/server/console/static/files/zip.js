// Writes a ZIP archive, as PKWARE's APPNOTE describes it. Nothing is compressed, since pictures would not shrink.

/** The format's limits, short of its 64-bit extension. */
const [MAX_FILES, MAX_BYTES] = [0xffff, 0xffffffff];
const [LOCAL_HEADER, CENTRAL_HEADER, END_OF_DIRECTORY] = [0x04034b50, 0x02014b50, 0x06054b50];
const [VERSION, NAMES_IN_UTF8, UNCOMPRESSED] = [20, 1 << 11, 0];
const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, byte) => {
  for (let bit = 0; bit < 8; bit += 1) byte = (byte >>> 1) ^ (byte & 1 ? 0xedb88320 : 0);
  return byte;
});

/**
 * The archive, or nothing if the files are too many or too large for one.
 * @param {{name: string, content: Uint8Array<ArrayBuffer>}[]} files
 */
export function zip(files, now = new Date()) {
  const time = (now.getHours() << 11) | (now.getMinutes() << 5) | (now.getSeconds() >> 1);
  const date = ((now.getFullYear() - 1980) << 9) | ((now.getMonth() + 1) << 5) | now.getDate();
  const [entries, directory] = [/** @type {Blob[]} */ ([]), /** @type {Blob[]} */ ([])];
  let offset = 0;
  for (const file of files) {
    const [name, size] = [new TextEncoder().encode(file.name), file.content.length];
    const description = [
      shorts(VERSION, NAMES_IN_UTF8, UNCOMPRESSED, time, date),
      longs(crc32(file.content), size, size),
      shorts(name.length, 0),
    ];
    const entry = new Blob([longs(LOCAL_HEADER), ...description, name, file.content]);
    // The zeros say that there is no comment, one disk, and no attributes.
    const place = [shorts(0, 0, 0), longs(0, offset)];
    entries.push(entry);
    directory.push(new Blob([longs(CENTRAL_HEADER), shorts(VERSION), ...description, ...place, name]));
    offset += entry.size;
  }
  if (files.length >= MAX_FILES || offset >= MAX_BYTES) return undefined;
  const listing = new Blob(directory);
  const end = [
    longs(END_OF_DIRECTORY),
    shorts(0, 0, files.length, files.length),
    longs(listing.size, offset),
    shorts(0),
  ];
  return new Blob([...entries, listing, ...end], { type: "application/zip" });
}

/** @param {Uint8Array} bytes */
function crc32(bytes) {
  return ~bytes.reduce((crc, byte) => CRC_TABLE[(crc ^ byte) & 0xff] ^ (crc >>> 8), ~0) >>> 0;
}

/** @param {number[]} values Each takes two bytes, the lower first. */
function shorts(...values) {
  return Uint8Array.from(values.flatMap((value) => [value & 0xff, (value >>> 8) & 0xff]));
}

/** @param {number[]} values Each takes four bytes, the lowest first. */
function longs(...values) {
  return shorts(...values.flatMap((value) => [value, value >>> 16]));
}
