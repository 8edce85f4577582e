"""Both decoders, against the reference implementation, the specification and each other."""

import random

import numpy as np
import pytest

from meshopt_gltf import native
from meshopt_gltf.codec import DecodeError, attributes, decode, encoder, filters, rules
from streams import STREAMS

each_stream = pytest.mark.parametrize("stream", STREAMS, ids=lambda stream: stream.name)
CODE_TABLE = bytes.fromhex("007687566778a9866589689801690000")


def test_the_native_decoder_is_the_default():
    assert native.describe().startswith("native")


@each_stream
def test_matches_the_reference_decoder(decoder, stream):
    _, stride, _, kind = stream.layout
    found = decode(stream.data, *stream.layout)
    assert found.dtype == np.uint8
    if kind in ("NONE", "EXPONENTIAL"):
        assert found.tobytes() == stream.decoded
    else:  # the specification allows one unit
        dtype = f"{'u' if kind == 'COLOR' else 'i'}{stride // 4}"
        expected = np.frombuffer(stream.decoded, dtype).astype(int)
        assert np.abs(found.view(dtype) - expected).max() <= 1


@pytest.mark.parametrize(
    ("name", "bits", "stride"), [("OCTAHEDRAL", 8, 4), ("OCTAHEDRAL", 12, 8), ("QUATERNION", 12, 8)]
)
def test_a_filter_does_not_depend_on_the_processor(name, bits, stride):
    """numpy's square roots are exact, where a processor's estimate is its maker's own."""
    one = 2 ** (bits - 1) - 1
    rows = np.random.default_rng(0).integers(-one, one + 1, (50_000, 4)).astype(f"i{stride // 4}")
    rows[:, 2 if name == "OCTAHEDRAL" else 3] = one
    found = decode(encoder.encode(rows, "ATTRIBUTES", 0), len(rows), stride, "ATTRIBUTES", name)
    filters.apply(name, expected := rows.view(np.uint8).ravel(), stride)
    assert (found == expected).all()


def test_the_streams_reach_every_control_and_channel_mode():
    controls, channels = set(), set()
    for stream in STREAMS:
        if stream.data[0] == 0xA1:
            count, stride, *_ = stream.layout
            data = np.frombuffer(stream.data, np.uint8)
            sizes = attributes._group_sizes(data)
            controls |= set(attributes._find_planes(data, sizes, count, stride, 1)[1])
            channels |= set(stream.data[-stride // 4 :])
    assert controls == {0, 1, 2, 3}
    assert {channel & 15 for channel in channels} == {0, 1, 2}
    assert any(channel >> 4 for channel in channels), "no stream rotates"


def test_the_specifications_worked_example(decoder):
    group = bytes.fromhex("175ff0bc77a9210034b5")
    stream = b"\xa0" + b"\x02" + group + bytes(3) + bytes(32)
    values = decode(stream, 16, 4, "ATTRIBUTES").view(np.int8)[::4]
    deltas = [-1, -4, -3, 26, -91, 0, -6, 6, -4, -4, 5, -5, 1, -1, 0, 0]
    assert np.diff(values, prepend=np.int8(0)).tolist() == deltas


@pytest.mark.parametrize(
    ("varint", "value"),
    [("7f", 0x7F), ("8104", 0x201), ("ffa005", 0x1507F), ("8080808081", 1 << 28)],
)
def test_varints(decoder, varint, value):
    """The specification misprints the third; the fourth stops at five bytes."""
    delta = ~(value >> 2) if value & 2 else value >> 2
    stream = b"\xd1" + bytes.fromhex(varint) + bytes(4)
    assert decode(stream, 1, 4, "INDICES").view(np.int32).tolist() == [delta]


@pytest.mark.parametrize(
    "stream", [s for s in STREAMS if len(s.data) < 700], ids=lambda stream: stream.name
)
def test_a_stream_cut_at_any_length_is_refused(decoder, stream):
    for length in range(len(stream.data)):
        with pytest.raises(DecodeError):
            decode(stream.data[:length], *stream.layout)


@each_stream
def test_bytes_before_the_tail_are_refused(decoder, stream):
    _, stride, mode, _ = stream.layout
    tail = {"TRIANGLES": 16, "INDICES": 4}.get(mode)
    tail = tail or rules.attribute_tail(stride, stream.data[0] & 1)[1]
    with pytest.raises(DecodeError, match="left over"):
        decode(stream.data[:-tail] + b"\0" + stream.data[-tail:], *stream.layout)


@pytest.mark.parametrize(
    ("data", "layout", "message"),
    [
        (b"\xa0", (1, 6, "ATTRIBUTES"), "multiple of 4"),
        (b"\xa0", (1, 260, "ATTRIBUTES"), "up to 256"),
        (b"\xa0", (-1, 4, "ATTRIBUTES"), "negative"),
        (b"\xa0", (1, 4, "POINTS"), "mode must be"),
        (b"\xa0", (1, 4, "ATTRIBUTES", "SEPIA"), "filter must be"),
        (b"\xa0", (1, 12, "ATTRIBUTES", "OCTAHEDRAL"), "4 or 8"),
        (b"\xa0", (1, 12, "ATTRIBUTES", "COLOR"), "4 or 8"),
        (b"\xa0", (1, 4, "ATTRIBUTES", "QUATERNION"), "byteStride of 8"),
        (b"\xe1", (4, 4, "TRIANGLES"), "multiple of 3"),
        (b"\xe1", (3, 1, "TRIANGLES"), "2 or 4"),
        (b"\xd1", (3, 4, "INDICES", "EXPONENTIAL"), "takes no filter"),
        (b"\xa2" + bytes(40), (1, 4, "ATTRIBUTES"), "header is 0xa2"),
        (b"\xa1" + bytes(40), (2**40, 4, "ATTRIBUTES"), "needs at least"),
        (b"\xa1\xaa" + bytes(23) + b"\x03", (1, 4, "ATTRIBUTES"), "channel mode 0x03"),
        (b"\xa1\xaa" + bytes(23) + b"\x11", (1, 4, "ATTRIBUTES"), "channel mode 0x11"),
        (b"\xe1\x00" + CODE_TABLE, (3, 4, "TRIANGLES"), "before the first"),
        (b"\xe1\xf0\x05" + CODE_TABLE, (6, 2, "TRIANGLES"), "before the first"),
    ],
)
def test_a_broken_rule_is_named(decoder, data, layout, message):
    with pytest.raises(DecodeError, match=message):
        decode(data, *layout)


@each_stream
def test_the_decoders_agree_on_mutated_streams(stream, monkeypatch, rounds):
    rng = random.Random(stream.name)

    def outcome(data, portable):
        monkeypatch.setenv("MESHOPT_GLTF_PORTABLE", portable)
        try:
            return decode(data, *stream.layout[:3]).tobytes()
        except DecodeError:
            return None

    for _ in range(rounds(25)):
        data = bytearray(stream.data)
        for _ in range(rng.randint(1, 3)):
            data[rng.randrange(len(data))] = rng.choice([0, 0x80, 0xFE, 0xFF, rng.randrange(256)])
        assert outcome(data, "0") == outcome(data, "1")
