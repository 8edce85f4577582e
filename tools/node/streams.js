// Streams from the reference encoder, each with what the reference decoder makes of it.
// usage: node streams.js FOLDER
import fs from 'node:fs';
import { MeshoptDecoder as decoder, MeshoptEncoder as encoder } from 'meshoptimizer';

await Promise.all([encoder.ready, decoder.ready]);
let seed = 1;
const random = () => (seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) / 2 ** 32;
const below = (limit) => Math.floor(random() * limit);
const bytes = (array) => new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
const fill = (Type, length, value) => Type.from({ length }, (_, i) => value(i));

const index = [];
const blobs = [];
function add(name, stream, count, stride, mode, filter = 'NONE') {
  const decoded = new Uint8Array(count * stride);
  decoder.decodeGltfBuffer(decoded, count, stride, stream, mode, filter);
  index.push({ name, count, stride, mode, filter, size: stream.length });
  blobs.push(stream, decoded);
}

// Between them these reach every group width, control mode and channel mode.
const tables = {
  constant: [4, fill(Uint32Array, 300, () => 0x12345678)],
  single: [8, fill(Uint8Array, 8, () => below(256))],
  noise: [4, fill(Uint8Array, 4 * 277, () => below(256))],
  rare: [4, fill(Uint8Array, 4 * 530, () => (random() < 0.04 ? below(256) : 7))],
  gentle: [12, fill(Uint8Array, 12 * 333, (i) => i / 12 + below(1 << (i % 6)))],
  shorts: [8, fill(Uint16Array, 4 * 600, (i) => (i >> 2) * (37 + 90 * (i % 4)) + below(9))],
  floats: [12, fill(Float32Array, 3 * 401, (i) => Math.sin(i / 90) * 50 + (i % 3))],
  bitfields: [8, fill(Uint32Array, 2 * 290, (i) => (below(256) << (i % 2 ? 5 : 13)) | 0x40000001)],
  wide: [256, fill(Uint8Array, 256 * 41, (i) => (i % 256) + below(1 + (i % 5)))],
  odd: [52, fill(Uint8Array, 52 * 170, (i) => i / 200 + below(3))],
};
for (const [name, [stride, values]] of Object.entries(tables)) {
  const count = values.byteLength / stride;
  for (const version of [0, 1]) {
    const stream = encoder.encodeVertexBufferLevel(bytes(values), count, stride, 3, version);
    add(`${name}-v${version}`, stream, count, stride, 'ATTRIBUTES');
  }
}

const units = (width) => Float32Array.from(Array.from({ length: 101 }, () => {
  const v = [0, 1, 2, 3].map(() => random() * 2 - 1);
  const length = Math.hypot(...v.slice(0, width));
  return v.map((x, k) => (k < width ? x / length : Math.sign(x)));
}).flat());
const colors = fill(Float32Array, 404, random);
const wild = fill(Float32Array, 303, () => (random() - 0.5) * 10 ** (below(12) - 6));
for (const [filter, encode, values, stride, bits] of [
  ['OCTAHEDRAL', 'encodeFilterOct', units(3), 4, 8], ['OCTAHEDRAL', 'encodeFilterOct', units(3), 4, 5],
  ['OCTAHEDRAL', 'encodeFilterOct', units(3), 8, 12],
  ['QUATERNION', 'encodeFilterQuat', units(4), 8, 12], ['QUATERNION', 'encodeFilterQuat', units(4), 8, 16],
  ['EXPONENTIAL', 'encodeFilterExp', wild, 12, 15], ['EXPONENTIAL', 'encodeFilterExp', wild, 12, 24],
  ['COLOR', 'encodeFilterColor', colors, 4, 8], ['COLOR', 'encodeFilterColor', colors, 4, 5],
  ['COLOR', 'encodeFilterColor', colors, 8, 11], ['COLOR', 'encodeFilterColor', colors, 8, 16],
]) {
  const stream = encoder.encodeGltfBuffer(encoder[encode](values, 101, stride, bits), 101, stride, 'ATTRIBUTES', 1);
  add(`${filter.toLowerCase()}-${stride}-${bits}`, stream, 101, stride, 'ATTRIBUTES', filter);
}

const grid = fill(Uint32Array, 6 * 144, (i) => {
  const cell = Math.floor(i / 6);
  return cell + Math.floor(cell / 12) + [0, 13, 1, 1, 13, 14][i % 6];
});
const optimized = grid.slice();
encoder.reorderMesh(optimized, true, true);
const lists = {
  grid, optimized,
  restarted: Uint32Array.from([...optimized, ...optimized]),
  backwards: grid.map((v) => 168 - v),
  scattered: fill(Uint32Array, 300, () => below(60000)),
  clustered: fill(Uint32Array, 600, (i) => Math.floor(i / 10) + below(8)),
  fan: fill(Uint32Array, 900, (i) => (i % 3 ? Math.floor(i / 3) + (i % 3) : 0)),
  huge: fill(Uint32Array, 60, () => below(2 ** 30)),
};
for (const [name, list] of Object.entries(lists)) {
  for (const [mode, encode] of [['TRIANGLES', 'encodeIndexBuffer'], ['INDICES', 'encodeIndexSequence']]) {
    const stream = encoder[encode](bytes(list), list.length, 4);
    for (const stride of [2, 4]) add(`${name}-${mode.toLowerCase()}-${stride}`, stream, list.length, stride, mode);
    // This encoder writes only version 1. Under a version 0 header the same bytes are a valid
    // stream too, in which triangle codes 13 and 14 mean something else.
    if (['backwards', 'clustered'].includes(name)) {
      const shifted = Uint32Array.from([...Array(18).keys(), ...list]); // fills the vertex FIFO
      const old = encoder[encode](bytes(shifted), shifted.length, 4);
      old[0] -= 1;
      add(`${name}-${mode.toLowerCase()}-v0`, old, shifted.length, 4, mode);
    }
  }
}

fs.writeFileSync(`${process.argv[2]}/index.json`, `[\n${index.map((row) => JSON.stringify(row)).join(',\n')}\n]\n`);
fs.writeFileSync(`${process.argv[2]}/streams.bin`, Buffer.concat(blobs));
