"""A cache taken apart, to be put together again with true checksums round false content."""

import zlib

from meshopt_gltf.codec import lz4
from meshopt_gltf.common.records import Record
from meshopt_gltf.pgeo import Cache, layout, version_1
from meshopt_gltf.pgeo.tables import Tables


class Opened:
    """One of either version, which is written as the current one."""

    def __init__(self, path):
        self.tables = Tables(*(table.copy() for table in Cache(path).tables))
        self.others = {}
        with path.open("rb") as file:
            version, front = layout.read_front(file, path.stat().st_size)
            if version == 1:
                self.description = version_1.upgrade(front)[0].data
            else:
                sections = layout.Sections(path, Record.parse(front, ""), file.tell())
                self.description = Record.parse(sections.whole("description"), "").data
                for name in sections.blocks.keys() - {"description", *Tables._fields}:
                    count = len(sections.blocks[name])
                    self.others[name] = [sections.block(name, n) for n in range(count)]
                file.seek(sections.end)
            self.pages = [
                bytearray(lz4.decompress(file.read(stored), size))
                for stored, size, _ in self.tables.pages.tolist()
            ]

    def damage(self, chunk, rng):
        """Change one byte of a chunk, as often in its last stream's tail as anywhere."""
        page, start, size = self.tables.chunks[chunk].tolist()
        at = start + rng.choice([rng.randrange(size), size - 1 - rng.randrange(min(size, 24))])
        self.pages[page][at] = rng.choice([0, 1, 0x10, 0x7F, 0xFF, rng.randrange(256)])

    def write(self, path):
        self.tables.pages[:] = [(len(page), len(page), zlib.crc32(page)) for page in self.pages]
        sections = {name: [table.tobytes()] for name, table in self.tables._asdict().items()}
        sections |= {"description": [layout.json_bytes(self.description)], **self.others}
        entries = {n: [layout.Entry.of(b, len(b)) for b in own] for n, own in sections.items()}
        blocks = [block for own in sections.values() for block in own]
        path.write_bytes(b"".join([layout.pack_front(entries, 1), *blocks, *self.pages]))
        return path
