"""The Perfetto trace, read back with Perfetto's own protos."""

from collections import defaultdict

import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import CounterDescriptor, Trace, TracePacket, TrackEvent
from picture_cases import DRAM, ODD_NAMES, PORT, crowd, odd, on_a_free_host, pair, priced, side_by_side

from stream_sim.support.errors import InputError
from stream_sim.visualization.perfetto import write_trace


@pytest.fixture
def read_back(tmp_path):
    """By track: slices as (name, start, end, arguments), or a counter's (time, value)."""

    def read(scme):
        write_trace(scme, tmp_path / "t.pftrace")
        trace = Trace.FromString((tmp_path / "t.pftrace").read_bytes())
        size = trace.ByteSize()
        trace.DiscardUnknownFields()
        assert trace.ByteSize() == size
        first, *packets = trace.packet
        assert first.sequence_flags == TracePacket.SEQ_INCREMENTAL_STATE_CLEARED
        names = {entry.iid: entry.name for entry in first.interned_data.event_names}
        keys = {entry.iid: entry.name for entry in first.interned_data.debug_annotation_names}
        texts = {entry.iid: entry.str.decode() for entry in first.interned_data.debug_annotation_string_values}
        tracks, found, begun = {}, defaultdict(list), {}
        for packet in packets:
            assert packet.trusted_packet_sequence_id == first.trusted_packet_sequence_id > 0
            if packet.HasField("track_descriptor"):
                assert packet.track_descriptor.parent_uuid in (0, *tracks)
                tracks[packet.track_descriptor.uuid] = packet.track_descriptor
                continue
            event, track = packet.track_event, tracks[packet.track_event.track_uuid]
            if event.type == TrackEvent.TYPE_COUNTER:
                assert track.counter.unit == CounterDescriptor.UNIT_SIZE_BYTES or track.counter.unit_name == "GB/s"
                found[track.name].append((packet.timestamp, event.double_counter_value))
            elif event.type == TrackEvent.TYPE_SLICE_BEGIN:
                assert track.uuid not in begun
                assert not found[track.name] or found[track.name][-1][2] <= packet.timestamp
                arguments = {
                    keys[a.name_iid]: texts.get(a.string_value_iid, getattr(a, a.WhichOneof("value")))
                    for a in event.debug_annotations
                }
                begun[track.uuid] = names[event.name_iid], packet.timestamp, arguments
            else:
                assert event.type == TrackEvent.TYPE_SLICE_END
                name, start, arguments = begun.pop(track.uuid)
                found[track.name].append((name, start, packet.timestamp, arguments))
        assert not begun
        return found

    return read


def test_events_lie_where_arithmetic_puts_them(read_back):
    tracks = read_back(pair())
    ranges = {"K": "0:4", "C": "0:4", "OY": "0:8", "OX": "0:8"}
    figures = {"start_cycle": 196, "cycles": 64, "energy_pj": 1024, "op": "Conv"}
    assert tracks["Core 2 (matrix)"] == [("b", 196, 260, figures | ranges)]
    moves = [("x", 0, 64), ("a.w", 64, 68), ("b.w", 68, 72), ("b.out", 260, 324)]
    assert [event[:3] for event in tracks[PORT]] == moves
    weights = {"layer": "b", "source": "offchip", "targets": "core2.sram", "bits": 128, "arrival_cycle": 72}
    weights["demand_cycles"] = 4
    assert tracks["Core(1) -> Core(2)"][0][3] == weights | {"start_cycle": 68, "cycles": 4, "energy_pj": 128}
    assert tracks["core0.sram"] == [(0, 256), (64, 272), (68, 528), (132, 256), (196, 0)]


def test_transfers_that_overlap_have_a_track_each_and_their_bandwidth_adds_up(read_back):
    tracks = read_back(side_by_side())
    first, second = (
        [(event[1], event[2], event[3]["demand_cycles"]) for event in tracks[name]] for name in (DRAM, f"{DRAM} (2)")
    )
    assert first[0] == second[0] == (0, 128, 32)
    assert tracks[f"{DRAM} bandwidth"][0] == (0, 2)  # two links of a byte a cycle, at 1 GHz


def test_a_host_call_shows_on_its_port(read_back):
    [(name, _, _, arguments)] = read_back(priced())[f"{PORT}: compute"]
    assert (name, arguments["demand_cycles"]) == ("b", 2 * 64)


def test_time_follows_the_clock_and_the_host_has_a_track(read_back):
    [(name, start_ns, end_ns, arguments)] = read_back(priced())["Host"]
    assert (name, start_ns, end_ns - start_ns) == ("b", 4 * arguments["start_cycle"], 4 * arguments["cycles"])
    assert arguments["cycles"] > 100
    free = on_a_free_host()
    assert [event[:3] for event in read_back(free)["Host"]] == [("b", free.latency, free.latency)]


def test_no_event_of_a_crowd_is_lost(read_back):
    tracks, records, expected = read_back(crowd()), crowd().schedule.as_dict(), defaultdict(list)
    for event in records["tiles"] + records["transfers"]:
        for track in event.get("links") or [f"Core {event['core']} (matrix)"]:
            expected[track].append((event["start"], event["end"]))
    assert {track: [event[1:3] for event in tracks[track]] for track in expected} == expected
    assert all(8 * max(v for _, v in tracks[name]) == bits for name, bits in crowd().max_memory_usage.items())


def test_odd_names_stay_text(read_back):
    assert [event[0] for event in read_back(odd())["Core 0 (matrix)"]] == list(ODD_NAMES)


def test_bad_arguments_are_refused(tmp_path):
    for scme, path, cure in (
        (pair(), tmp_path / "t.json", "pftrace"),
        (pair(), None, "a path"),
        ([pair()], "", "hall"),
    ):
        with pytest.raises(InputError, match=cure):
            write_trace(scme, path)
