// Where three.js draws each corner of a .glb at given times, and what the Khronos validator finds.
// Each line of input is {file, clip, times}, and gets a line of JSON back. A null clip plays all.
import fs from 'node:fs';
import readline from 'node:readline';
import validator from 'gltf-validator';
import { MeshoptDecoder } from 'meshoptimizer/decoder';
import * as THREE from 'three';
import { GLTFLoader } from 'three/examples/jsm/loaders/GLTFLoader.js';

globalThis.self ??= globalThis;
console.warn = () => {}; // three.js names each extension that it does not know

// The validator cannot look into compressed views, so it is given the file with those decoded.
async function validationErrors(bytes) {
  const jsonEnd = 20 + bytes.readUInt32LE(12), stored = bytes.subarray(jsonEnd + 8);
  const json = JSON.parse(bytes.subarray(20, jsonEnd));
  const decoded = new Uint8Array(json.buffers?.[1]?.byteLength ?? 0);
  await MeshoptDecoder.ready;
  for (const view of (json.bufferViews ?? []).filter((each) => each.extensions)) {
    const [{ byteOffset = 0, byteLength, count, byteStride, mode, filter }] = Object.values(view.extensions);
    const source = stored.subarray(byteOffset, byteOffset + byteLength);
    MeshoptDecoder.decodeGltfBuffer(decoded.subarray(view.byteOffset ?? 0), count, byteStride, source, mode, filter);
    delete view.extensions;
  }
  json.buffers &&= json.buffers.map(({ byteLength }, number) => ({ byteLength, uri: `${number}` }));
  const externalResourceFunction = async (uri) => (uri === '0' ? new Uint8Array(stored) : decoded);
  const reports = [
    await validator.validateBytes(new Uint8Array(bytes)),
    await validator.validateString(JSON.stringify(json), { externalResourceFunction }),
  ];
  const errors = reports.flatMap((report) => report.issues.messages).filter(({ severity }) => severity === 0);
  return errors.map(({ code, pointer, message }) => `${code} at ${pointer}: ${message}`);
}

// The base colour of a vertex, but for its texture.
function colorOf(mesh, vertex, copy) {
  const { attributes, morphAttributes } = mesh.geometry;
  const at = (attribute) => new THREE.Color().fromBufferAttribute(attribute, vertex);
  const color = attributes.color ? at(attributes.color) : new THREE.Color(1, 1, 1);
  morphAttributes.color?.forEach((target, number) => color.add(at(target).multiplyScalar(mesh.morphTargetInfluences[number])));
  if (mesh.instanceColor) color.multiply(new THREE.Color().fromBufferAttribute(mesh.instanceColor, copy));
  return color.multiply(mesh.material.color).toArray();
}

function addCorners(mesh, copy, world, pose) {
  const { attributes, index, morphAttributes } = mesh.geometry;
  const turn = new THREE.Matrix3().getNormalMatrix(world), vector = new THREE.Vector3();
  for (let corner = 0; corner < (index ?? attributes.position).count; corner++) {
    const vertex = index ? index.getX(corner) : corner;
    pose.places.push(mesh.getVertexPosition(vertex, vector).applyMatrix4(world).toArray());
    pose.colors.push(colorOf(mesh, vertex, copy));
    if (!attributes.normal) continue;
    const normal = new THREE.Vector3().fromBufferAttribute(attributes.normal, vertex);
    morphAttributes.normal?.forEach((target, number) =>
      normal.addScaledVector(vector.fromBufferAttribute(target, vertex), mesh.morphTargetInfluences[number]));
    pose.normals.push(normal.applyMatrix3(turn).normalize().toArray());
  }
}

function poseOf(scene) {
  const pose = { places: [], normals: [], colors: [], lights: [] };
  scene.updateMatrixWorld(true);
  scene.traverse((object) => {
    if (object.isLight) pose.lights.push(object.getWorldPosition(new THREE.Vector3()).toArray());
    if (!object.isMesh) return;
    for (let copy = 0; copy < (object.isInstancedMesh ? object.count : 1); copy++) {
      const world = new THREE.Matrix4();
      if (object.isInstancedMesh) object.getMatrixAt(copy, world);
      addCorners(object, copy, world.premultiply(object.matrixWorld), pose);
    }
  });
  return pose;
}

async function answer({ file, clip, times }) {
  const bytes = fs.readFileSync(file);
  const loader = new GLTFLoader().setMeshoptDecoder(MeshoptDecoder)
    .register(() => ({ name: 'blank textures', loadTexture: async () => new THREE.Texture() }));
  const { scene, animations } = await loader.parseAsync(new Uint8Array(bytes).buffer, '');
  const mixer = new THREE.AnimationMixer(scene);
  const poses = times.map((time) => {
    mixer.stopAllAction();
    for (const played of animations.filter(({ name }) => clip === null || name === clip))
      Object.assign(mixer.clipAction(played).reset(), { loop: THREE.LoopOnce, clampWhenFinished: true }).play();
    mixer.update(time);
    return poseOf(scene);
  });
  return { poses, errors: await validationErrors(bytes) };
}

for await (const line of readline.createInterface({ input: process.stdin })) {
  const result = await answer(JSON.parse(line)).catch((error) => ({ poses: [], errors: [`${error.stack ?? error}`] }));
  console.log(JSON.stringify(result));
}
