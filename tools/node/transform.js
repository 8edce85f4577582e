// Pack a file as `gltf-transform meshopt` does.
// usage: node transform.js IN OUT
import { Logger, NodeIO } from '@gltf-transform/core';
import { ALL_EXTENSIONS } from '@gltf-transform/extensions';
import { meshopt } from '@gltf-transform/functions';
import { MeshoptEncoder } from 'meshoptimizer';

const io = new NodeIO().registerExtensions(ALL_EXTENSIONS)
  .registerDependencies({ 'meshopt.encoder': MeshoptEncoder });
const document = (await io.read(process.argv[2])).setLogger(new Logger(Logger.Verbosity.ERROR));
await document.transform(meshopt({ encoder: MeshoptEncoder }));
await io.write(process.argv[3], document);
