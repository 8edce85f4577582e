"""A build that is stopped goes on from where it was, to the bytes of one that was not."""

import io
import subprocess
import sys

import pytest

from meshopt_gltf.common.errors import Report
from meshopt_gltf.common.requests import CacheRequest
from meshopt_gltf.pipeline.build_cache import cache_file
from meshopt_gltf.pipeline.encoding import journal
from meshopt_gltf.pipeline.encoding.journal import Journal, key_of
from shapes import Random
from support import convert, ring

DYING = """
import os, sys
from pathlib import Path
from meshopt_gltf.common.errors import Report
from meshopt_gltf.common.requests import CacheRequest
from meshopt_gltf.pipeline.build_cache import cache_file
source, when = Path(sys.argv[1]), float(sys.argv[2])
for fraction in cache_file(CacheRequest(source, source.with_suffix(".pgeo")), Report()):
    if fraction > when:
        os._exit(9)  # with no clearing up, as if killed
"""


def start(source, until):
    job = cache_file(CacheRequest(source, source.with_suffix(".pgeo")), Report())
    next(fraction for fraction in job if fraction > until)
    return job


@pytest.mark.parametrize(("when", "most_left"), [(0.5, 0.6), (0.93, 0)])
def test_a_killed_build_resumes(write_site, tasks, when, most_left):
    source = write_site()
    expected, everything = convert(source).path.read_bytes(), len(tasks)
    source.with_suffix(".pgeo").unlink()
    assert subprocess.run([sys.executable, "-c", DYING, source, str(when)]).returncode == 9
    tasks.clear()
    assert convert(source).path.read_bytes() == expected
    assert len(tasks) <= most_left * everything
    assert {path.name for path in source.parent.iterdir()} == {"site.glb", "site.pgeo"}


def test_a_long_build_of_one_mesh_resumes_after_a_cancel(tmp_path, small_tasks, tasks, monkeypatch):
    monkeypatch.setattr(journal, "_WORTH_KEEPING", 1000)
    source = ring(40_000).write(tmp_path / "ring.glb")
    expected, everything = convert(source, tmp_path / "a.pgeo").path.read_bytes(), len(tasks)
    start(source, 0.6).close()
    tasks.clear()
    assert convert(source).path.read_bytes() == expected
    assert 0 < len(tasks) < 0.5 * everything


def test_a_source_that_changed_meanwhile_gets_none_of_the_old_work(write_site, monkeypatch):
    monkeypatch.setattr(journal, "_WORTH_KEEPING", 1000)
    start(write_site(8000), 0.91).close()
    source = write_site(8000, dented=3)
    assert (
        convert(source).path.read_bytes()
        == convert(source, source.with_name("b.pgeo")).path.read_bytes()
    )


def test_two_builds_of_one_cache_do_not_share_a_journal(write_site):
    first = start(source := write_site(8000), 0.5)
    expected = convert(source).path.read_bytes()
    assert list(first)[-1] == 1
    assert source.with_suffix(".pgeo").read_bytes() == expected


def test_another_file_of_its_name_is_left_alone(source):
    (diary := source.with_suffix(".pgeo.journal")).write_text("Dear diary")
    convert(source)
    assert diary.read_text() == "Dear diary"


def records(seed):
    rng = Random(seed)
    return {
        key_of(n): [rng.bytes(rng.randint(9)) for _ in range(rng.randint(1, 4))] for n in range(5)
    }


def written(wanted):
    made = Journal(file := io.BytesIO())
    ends = [made.produce(key, parts.copy) and made.size for key, parts in wanted.items()]
    return file.getvalue(), ends


def made_again(data, wanted):
    """Whatever the journal holds, it must give the right parts."""
    opened, again = Journal(io.BytesIO(data)), []
    for key, parts in wanted.items():
        entry, found = opened.produce(key, lambda parts=parts: again.append(parts) or parts)
        assert found == parts == opened.parts(entry, range(len(parts)))
    return len(again)


def test_a_journal_cut_at_any_length_keeps_its_whole_records():
    data, ends = written(wanted := records(0))
    for length in range(len(data) + 1):
        assert made_again(data[:length], wanted) == sum(end > length for end in ends)


def test_a_damaged_record_is_made_again(rounds):
    for seed in range(rounds(300)):
        (data, _), rng = written(wanted := records(seed)), Random(seed)
        at = rng.randint(16, len(data))
        damaged = data[:at] + bytes([data[at] ^ 1 << rng.randint(8)]) + data[at + 1 :]
        assert made_again(damaged, wanted) > 0
