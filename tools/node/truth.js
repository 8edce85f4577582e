// What three.js sees in glTF files, as a few order-independent sums in glTF's own axes.
// usage: node truth.js FILE...   Prints a line of JSON for each; tools/scene_sums.py is its twin.
import fs from 'node:fs';
import path from 'node:path';
import { MeshoptDecoder } from 'meshoptimizer/decoder';
import * as THREE from 'three';
import { GLTFLoader } from 'three/examples/jsm/loaders/GLTFLoader.js';

const SECONDS = 0.5; // the pose that is compared: the first clip, this far in
globalThis.self ??= globalThis;
globalThis.ProgressEvent ??= class extends Event {};

function readDocument(file) {
  const bytes = fs.readFileSync(file);
  const isGlb = bytes.toString('latin1', 0, 4) === 'glTF';
  const jsonEnd = isGlb ? 20 + bytes.readUInt32LE(12) : bytes.length;
  const json = JSON.parse(new TextDecoder().decode(bytes.subarray(isGlb ? 20 : 0, jsonEnd)));
  (json.buffers ?? []).forEach((buffer, index) => {
    const sidecar = buffer.uri && !buffer.uri.startsWith('data:') && path.resolve(file, '..', decodeURIComponent(buffer.uri));
    const data = sidecar ? fs.existsSync(sidecar) && fs.readFileSync(sidecar)
      : isGlb && index === 0 && !buffer.uri && bytes.subarray(jsonEnd + 8);
    if (data) buffer.uri = URL.createObjectURL(new Blob([data]));
  });
  for (const texture of json.textures ?? []) delete texture.extensions; // pixels are not compared
  return json;
}

function measure(scene) {
  const sums = { triangles: 0, area: 0, length: 0, points: 0, weight: 0, colored: 0, textured: 0 };
  const first = [0, 0, 0], second = [0, 0, 0], tint = [0, 0, 0], uv = [0, 0];
  const add = (p, weight) => {
    sums.weight += weight;
    p.toArray().forEach((x, k) => { first[k] += weight * x; second[k] += weight * x * x; });
  };
  const triangle = new THREE.Triangle(), middle = new THREE.Vector3(), texel = new THREE.Vector2();
  const kind = ['isMesh', 'isLine', 'isPoints'].find((flag) => scene.getObjectByProperty(flag, true));
  scene.traverse((object) => {
    if (!object.geometry?.attributes.position) return;
    const { attributes, index } = object.geometry;
    const count = index ? index.count : attributes.position.count;
    const at = (i) => (index ? index.getX(i % count) : i % count);
    const map = object.material.map;
    map?.updateMatrix();
    const uvs = map && attributes[map.channel ? `uv${map.channel}` : 'uv'];
    for (let copy = 0; copy < (object.isInstancedMesh ? object.count : 1); copy++) {
      const world = new THREE.Matrix4();
      if (object.isInstancedMesh) object.getMatrixAt(copy, world);
      world.premultiply(object.matrixWorld);
      const place = Array.from({ length: attributes.position.count }, (_, i) => (object.isMesh
        ? object.getVertexPosition(i, new THREE.Vector3())
        : new THREE.Vector3().fromBufferAttribute(attributes.position, i)).applyMatrix4(world));
      if (object.isMesh) {
        for (let i = 0; i + 2 < count; i += 3) {
          const corners = [at(i), at(i + 1), at(i + 2)];
          const area = triangle.set(...corners.map((v) => place[v])).getArea();
          sums.triangles += 1;
          sums.area += area;
          add(triangle.getMidpoint(middle), area);
          for (const v of attributes.color ? corners : []) {
            sums.colored += area / 3;
            tint.forEach((_, k) => { tint[k] += (area / 3) * (1 - attributes.color.getComponent(v, k)); });
          }
          for (const v of uvs ? corners : []) {
            sums.textured += area;
            texel.fromBufferAttribute(uvs, v).applyMatrix3(map.matrix).toArray().forEach((x, k) => { uv[k] += area * x; });
          }
        }
      } else if (object.isLine) {
        for (let i = 0; i + 1 < count + (object.isLineLoop ? 1 : 0); i += object.isLineSegments ? 2 : 1) {
          const length = place[at(i)].distanceTo(place[at(i + 1)]);
          sums.length += length;
          if (kind === 'isLine') add(middle.lerpVectors(place[at(i)], place[at(i + 1)], 0.5), length);
        }
      } else {
        const used = new Set(Array.from({ length: count }, (_, i) => at(i)));
        sums.points += used.size;
        if (kind === 'isPoints') used.forEach((v) => add(place[v], 1));
      }
    }
  });
  const centre = first.map((x) => x / sums.weight);
  return {
    seconds: SECONDS, triangles: sums.triangles, area: sums.area, length: sums.length, points: sums.points, centre,
    spread: second.map((x, k) => Math.sqrt(Math.max(0, x / sums.weight - centre[k] ** 2))),
    colored_area: sums.colored, tint: sums.colored ? tint : null, // area times distance from white
    base_color_uv: sums.textured ? uv.map((x) => x / sums.textured) : null,
  };
}

for (const file of process.argv.slice(2)) {
  try {
    const loader = new GLTFLoader().setMeshoptDecoder(MeshoptDecoder)
      .register(() => ({ name: 'blank textures', loadTexture: async () => new THREE.Texture() }));
    const gltf = await loader.parseAsync(JSON.stringify(readDocument(file)), '');
    if (gltf.animations.length) {
      const mixer = new THREE.AnimationMixer(gltf.scene);
      Object.assign(mixer.clipAction(gltf.animations[0]).setLoop(THREE.LoopOnce), { clampWhenFinished: true }).play();
      mixer.update(SECONDS);
    }
    gltf.scene.updateMatrixWorld(true);
    console.log(JSON.stringify(measure(gltf.scene)));
  } catch (error) {
    console.error(`${file}: ${error.message}`);
    process.exitCode = 1;
  }
}
