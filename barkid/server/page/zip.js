// Write a zip of stored files, without holding more than one of them in memory. It must stay under 4 GB.

const UTF8_NAMES = 0x800, VERSION = 20;
const CRC_TABLE = Int32Array.from({ length: 256 }, (_, crc) => {
  for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  return crc;
});

function crc32(bytes) {
  let crc = -1;
  for (let at = 0; at < bytes.length; at++) crc = CRC_TABLE[(crc ^ bytes[at]) & 255] ^ (crc >>> 8);
  return ~crc;
}

const u16 = (...numbers) => numbers.flatMap((number) => [number & 255, (number >>> 8) & 255]);
const u32 = (...numbers) => numbers.flatMap((number) => u16(number, number >>> 16));

function dosTime(date) {
  const day = (Math.max(0, date.getFullYear() - 1980) << 9) | ((date.getMonth() + 1) << 5) | date.getDate();
  return u16((date.getHours() << 11) | (date.getMinutes() << 5) | (date.getSeconds() >> 1), day);
}

/** From pairs of a path and a File. */
export async function zip(entries) {
  const parts = [], directory = [];
  let offset = 0;
  for (const [path, file] of entries) {
    const name = new TextEncoder().encode(path), crc = crc32(new Uint8Array(await file.arrayBuffer()));
    const facts = [
      ...u16(VERSION, UTF8_NAMES, 0), ...dosTime(new Date(file.lastModified)),
      ...u32(crc, file.size, file.size), ...u16(name.length, 0),
    ];
    const header = Uint8Array.of(...u32(0x04034b50), ...facts, ...name);
    directory.push(...u32(0x02014b50), ...u16(VERSION), ...facts, ...u16(0, 0, 0), ...u32(0, offset), ...name);
    parts.push(header, file);
    offset += header.length + file.size;
  }
  const end = [
    ...u32(0x06054b50), ...u16(0, 0, entries.length, entries.length), ...u32(directory.length, offset), ...u16(0),
  ];
  return new Blob([...parts, Uint8Array.from(directory), Uint8Array.from(end)], { type: "application/zip" });
}
