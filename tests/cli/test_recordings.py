"""Recordings: their bytes, their replay, and what a kill or damage leaves of them."""

import itertools
import signal
import struct
import time

import numpy as np
from recordings import (
    HEAD_BYTES,
    VERSION_1,
    Record,
    end_mark,
    header,
    length_of_header,
    recording,
    records_in,
)
from support import PEAKS, RAW, RECORDS, FileCase, OnGpu, json_lines, wait_until

# The same records, as today's sink writes them.
VERSION_2 = bytes.fromhex(
    "894852430d0a1a0a020000004500000000002a36fe9c97170200000000000000010000000100000003000000"
    "0000000002000000000000000500000076616c75657175595900000000000000000700000000000000e80300"
    "0000000000ab00000000000000000000000000000000010000030000001390d3ff9c536ed100000500ffff00"
    "000000000000000900000000000000b80b000000000000cd0000000000000000000000000000000100000003"
    "000000e1055f7c876bc212010006000000000000000000000002000000000000000000000000000000000000"
    "0000000000000000000000000000000000ffffffff00000000c18f13d8"
)

AFTER_LOSS, LATE, INCOMPLETE = 1, 8, 32
SOME = [Record(number, values) for number, values in enumerate(RECORDS)]
TO_RECORDING = 'type = "recording", path = "out.hrec"'


def straight(source, sink='type = "jsonl"'):
    nodes = f'card = {{ type = "file", {source} }}\nout = {{ {sink} }}'
    return f'connect = ["card -> out"]\n[node]\n{nodes}'


class RecordingCase(FileCase):
    def succeeds(self, outcome):
        self.assertEqual(outcome.status, 0, outcome.err)
        return outcome

    def replay(self, data, settings="unpaced = true", sink='type = "jsonl"'):
        self.write("in.hrec", data)
        return self.run_file(straight(f'path = "in.hrec", {settings}'.rstrip(", "), sink))

    def lines(self, *arguments):
        return json_lines(self.succeeds(self.replay(*arguments)).out)

    def record(self, source='path = "in.npy"'):
        self.succeeds(self.run_file(straight(source, TO_RECORDING), "--overwrite"))
        return (self.folder / "out.hrec").read_bytes()


class Format(RecordingCase):
    def test_a_file_of_each_version_opens(self):
        for data in VERSION_1, VERSION_2:
            lines = self.lines(data, "")
            self.assertEqual(lines[1].pop("timestamp_ns") - lines[0].pop("timestamp_ns"), 2000)
            expected = [
                {"record": 7, "tag": 0xAB, "flags": 0x100, "values": [0, 5, -1]},
                {"record": 9, "tag": 0xCD, "flags": AFTER_LOSS, "values": [1, 6, 0]},
            ]
            self.assertEqual(lines, expected)

    def test_the_sink_writes_the_same_bytes_but_for_the_clocks(self):
        self.write("in.hrec", VERSION_1)
        written = self.record('path = "in.hrec"')
        records = records_in(written)
        epoch_ns = struct.unpack_from("<q", written, 16)[0]
        self.assertAlmostEqual((epoch_ns + records[0].timestamp_ns) / 1e9, time.time(), delta=3600)
        self.assertEqual(written, recording(records, shape=(3,), epoch_ns=epoch_ns))
        shift = records[0].timestamp_ns - 1000
        for record in records:
            record.timestamp_ns -= shift
        self.assertEqual(recording(records, shape=(3,), epoch_ns=17 * 10**17), VERSION_2)

    def test_a_newer_version_is_refused(self):
        name = self.write("in.hrec", VERSION_1[:8] + b"\3\0\0\0" + b"\xff" * 40)
        self.assert_refused(self.peaks(name), "format version 3", "newer release")

    def test_a_changed_bit_anywhere_is_noticed_and_earlier_records_are_answered(self):
        start = length_of_header(VERSION_1)
        for data, head_bytes in (VERSION_1, HEAD_BYTES - 8), (VERSION_2, HEAD_BYTES):
            for at in range(0, len(data), 5):
                damaged = bytearray(data)
                damaged[at] ^= 1 << at % 8
                outcome = self.peaks(self.write("in.hrec", damaged))
                self.assert_ends_in_error(outcome, 2, "in.hrec")
                good = max(at - start, 0) // (head_bytes + 6)
                self.assertEqual(outcome.peaks, [(7, 1, 5), (9, 1, 6)][:good], at)

    def test_what_no_sink_writes_is_refused_even_with_good_checks(self):
        first, second, _ = SOME
        for words, data in (
            ("header is damaged", recording([], shape=(0,))),
            ("header is damaged", recording([], shape=(2**40, 2**40))),
            ("header is damaged", recording([], offset=1)),
            ("header is damaged", recording([], version=0)),
            ("has 5 values", recording([first], shape=(4,), varies=True)),
            ("has 5 values", recording([first], shape=(6,))),
            ("number 0 follows 1", recording([second, first])),
            ("past 2^63", recording([Record(2**64 - 1, RECORDS[0])])),
            ("too far apart", recording([first, Record(2**62, RECORDS[0])])),
            ("its end counts 2", header() + bytes(first) + end_mark(2)),
            ("goes on after its end", 2 * recording(SOME)),
        ):
            with self.subTest(words):
                self.assert_ends_in_error(self.peaks(self.write("in.hrec", data)), 2, words)


class Replay(RecordingCase):
    def test_records_keep_their_type_and_shape(self):
        for dtype, shape in ("u1", (4, 3)), ("f8", (2, 3, 4)), ("i4", (3, 40_001)):
            array = np.random.default_rng(1).uniform(0, 200, shape).astype(dtype)
            self.save(array)
            self.succeeds(self.replay(self.record(), "", 'type = "npy", path = "out.npy"'))
            replayed = np.load(self.folder / "out.npy")
            self.assertEqual(replayed.dtype, dtype)
            np.testing.assert_array_equal(replayed, array)

    def test_results_have_the_original_numbers_tags_and_flags(self):
        numbers, tags = [2**62 + 3, 2**62 + 4, 2**62 + 10**12], [2**64 - 1, 0, 5]
        flags = [INCOMPLETE, LATE | 1 << 23, AFTER_LOSS]
        fields = zip(numbers, RECORDS, tags, flags, strict=True)
        self.write("in.hrec", recording([Record(n, v, 0, tag, bits) for n, v, tag, bits in fields]))
        for pace in [], ["--unpaced"], ["--period", "1ms"]:
            outcome = self.succeeds(self.peaks("in.hrec", "-o", "out.jsonl", *pace))
            self.assertEqual(outcome.counts, (3, 3, 0))
            self.assertIn("1 record incomplete", outcome.err)
            lines = json_lines((self.folder / "out.jsonl").read_text())
            found = [(line["record"], line["tag"], line["flags"]) for line in lines]
            self.assertEqual(found, [*zip(numbers, tags, [INCOMPLETE, 1 << 23, 1], strict=True)])

    def test_structs_of_a_varying_count_come_back_as_they_were(self):
        flags = "--axis", 1, "--max-peaks", 80
        for length in 3, 300:
            self.save(np.random.default_rng(1).integers(0, 9, (40, length), "i2"))
            direct = self.succeeds(self.peaks("in.npy", *flags))
            self.succeeds(self.peaks("in.npy", *flags, "-o", "out.hrec", "--overwrite"))
            replayed = self.replay((self.folder / "out.hrec").read_bytes(), "", 'type = "csv"')
            self.assertEqual(self.succeeds(replayed).out, direct.out)
        left_out = direct.err.splitlines()[2].replace("peaks", "values")
        self.assertIn("left out over the cap", left_out)
        self.assertIn(left_out, replayed.err)

    def test_a_stage_sees_each_record_s_own_count(self):
        counts = [5, 0, 2]
        records = [Record(n, RECORDS[n, :count]) for n, count in enumerate(counts)]
        self.write("in.hrec", recording(records, varies=True))
        text = straight('path = "in.hrec"').replace("-> out", "-> add -> out")
        lines = json_lines(self.succeeds(self.run_file(text + '\nadd = { type = "add" }')).out)
        self.assertEqual([x["values"] for x in lines], [(r.values + 1).tolist() for r in records])


class ReplayOnGpu(OnGpu, Replay):
    pass


class Pace(RecordingCase):
    def intervals(self, times_ns, settings):
        records = [Record(n, RECORDS[0], time_ns) for n, time_ns in enumerate(times_ns)]
        times = [line["timestamp_ns"] for line in self.lines(recording(records), settings)]
        return [later - earlier for earlier, later in itertools.pairwise(times)]

    def test_records_come_when_they_came(self):
        start = time.monotonic()
        self.assertEqual(self.intervals([-5, 10**8, 3 * 10**8], ""), [10**8 + 5, 2 * 10**8])
        self.assertGreater(time.monotonic() - start, 0.3)

    def test_a_timestamp_that_goes_back_takes_no_time(self):
        self.assertEqual(self.intervals([500, 900, 0, 1000], ""), [400, 0, 100])

    def test_unpaced_and_period_pass_over_a_pause_of_a_day(self):
        times = [0, 86400 * 10**9]
        self.assertEqual(len(self.intervals(times, "unpaced = true")), 1)
        self.assertEqual(self.intervals(times, 'period = "2ms"'), [2 * 10**6])

    def test_a_pace_that_cannot_be_kept_loses_nothing(self):
        self.write("in.hrec", recording([Record(n, RECORDS[0]) for n in range(500)]))
        text = straight('path = "in.hrec"')
        text = text.replace('"card -> out"', '{ from = "card", to = "out", depth = 1 }')
        self.assertEqual(len(json_lines(self.succeeds(self.run_file(text)).out)), 500)

    def test_ctrl_c_ends_a_pause_and_closes_the_recording(self):
        self.write("in.hrec", recording([SOME[0], Record(1, RECORDS[1], 2**63 - 1)]))
        process = self.start_file(straight('path = "in.hrec"', TO_RECORDING))
        path = self.folder / "out.hrec"
        wait_until(lambda: path.exists() and path.stat().st_size > len(header()))
        process.send_signal(signal.SIGINT)
        self.assertEqual(self.finish(process).status, 130)
        self.assertEqual([record.sequence for record in records_in(path.read_bytes())], [0])

    def test_a_repeat_keeps_the_gaps_and_the_pace(self):
        records = [Record(n, RECORDS[0], t, tag=n) for n, t in ((5, 0), (6, 100), (9, 600))]
        lines = self.lines(recording(records), "repeat = 2")
        found = [
            (x["record"], x["tag"], x["timestamp_ns"] - lines[0]["timestamp_ns"]) for x in lines
        ]
        expected = [(5, 5, 0), (6, 6, 100), (9, 9, 600), (10, 5, 900), (11, 6, 1000), (14, 9, 1500)]
        self.assertEqual(found, expected)


class AsInput(RecordingCase):
    def test_peaks_reads_one_under_any_name_and_from_a_pipe(self):
        data = self.record()
        for outcome in self.peaks(self.write("data.csv", data)), self.peaks("-", feed=data):
            self.assert_finds(outcome)
            self.assertNotIn("not closed", outcome.err)

    def test_one_without_records_gives_no_rows(self):
        self.assert_finds(
            self.peaks(self.write("in.hrec", recording([])), "--repeat", "forever"), []
        )

    def test_frames_serve_centroid_windows_and_a_dark_frame(self):
        frame = np.zeros((40, 40), "u2")
        frame[5::10, 5::10] = 100
        self.save(np.stack([frame, frame]))
        self.record()
        for command, backend in ("centroid", None), ("windows", ""):
            options = {"command": command, "backend": backend}
            direct = self.succeeds(self.peaks("in.npy", **options))
            self.assertEqual(self.peaks("out.hrec", **options).out, direct.out)
        self.write("dark.hrec", recording([Record(0, frame // 2)], dtype="<u2", shape=frame.shape))
        outcome = self.peaks("out.hrec", "--dark", "dark.hrec", "--unpaced", command="centroid")
        self.assertEqual([row["flux"] for row in outcome.rows], [800, 800])

    def test_settings_that_contradict_it_are_refused(self):
        data = self.record()
        self.assert_refused(self.peaks("out.hrec", "--shape", 1), "recording", "--shape")
        self.assert_refused(self.peaks("out.hrec", "--dtype", "uint8"), "recording", "--dtype")
        self.assert_ends_in_error(self.peaks("-", *RAW, feed=data), 2, "recording", "--dtype")

    def test_results_are_not_taken_for_samples(self):
        self.succeeds(self.peaks("in.npy", "-o", "out.hrec"))
        self.assert_refused(self.peaks("out.hrec"), "plain numbers")
        self.assert_refused(self.peaks("out.hrec", command="windows", backend=""), "plain numbers")


class Keeping(RecordingCase):
    def test_one_that_is_cut_anywhere_gives_its_whole_records_and_says_so(self):
        data = recording(SOME)
        start, each = length_of_header(data), len(bytes(SOME[0]))
        for length in 0, 1, each - 1, each, each + HEAD_BYTES, 3 * each, 3 * each + HEAD_BYTES - 1:
            outcome = self.peaks(self.write("in.hrec", data[: start + length]))
            self.assert_finds(outcome, PEAKS[: length // each])
            self.assertRegex(outcome.err, f"not closed.* {length // each} whole record")
        self.assert_refused(self.peaks("-", feed=data[: start - 1]), "within its header")

    def test_a_kill_leaves_every_record_that_was_written(self):
        array = np.zeros((3, 30_000), "i4")
        array[:, :5] = RECORDS
        self.save(array)
        process = self.start_file(straight('path = "in.npy", repeat = "forever"', TO_RECORDING))
        path = self.folder / "out.hrec"
        wait_until(lambda: path.exists() and path.stat().st_size > 2 * array.nbytes)
        process.kill()
        process.wait()
        whole = (path.stat().st_size - len(header())) // (HEAD_BYTES + array[0].nbytes)
        outcome = self.peaks("out.hrec", "--unpaced")
        self.assert_finds(outcome, [(n, *PEAKS[n % 3][1:]) for n in range(whole)])
        self.assertRegex(outcome.err, f"not closed.* {whole} whole records")

    def test_a_tap_keeps_the_numbers_of_the_records_that_it_got(self):
        self.save(np.arange(3000, dtype="<i2")[:, None])
        tap = '{ from = "card", to = "tap", policy = "drop", depth = 2 }'
        text = straight('path = "in.npy"').replace('"]', f'", {tap}]')
        outcome = self.succeeds(self.run_file(text + f"\ntap = {{ {TO_RECORDING} }}"))
        self.assertEqual(len(outcome.out.splitlines()), 3000)
        lines = self.lines((self.folder / "out.hrec").read_bytes())
        self.assertEqual([[line["record"]] for line in lines], [line["values"] for line in lines])
        if dropped := 3000 - len(lines):
            self.assertRegex(outcome.err, f"card -> tap: {dropped} records? dropped")
        for earlier, later in itertools.pairwise(lines):
            self.assertEqual(later["flags"], later["record"] > earlier["record"] + 1)

    def test_the_sink_refuses_a_stream_and_reports_a_full_disk(self):
        outcome = self.run_file(straight('path = "in.npy"', 'type = "recording", path = "-"'))
        self.assert_refused_at(outcome, 4, "is a stream")
        (self.folder / "full.hrec").symlink_to("/dev/full")
        self.assert_ends_in_error(self.peaks("in.npy", "-o", "full.hrec"), 1, "No space left")
