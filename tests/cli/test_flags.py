"""A record's flags, from the scale that a source tells to what the outputs show."""

import numpy as np
from recordings import Record, recording
from shm_support import OK, ShmCase
from support import FileCase, OnGpu, chain, json_lines, npy_bytes

INCOMPLETE, SATURATED, PARTIAL, NAN_EARLIER = 32, 64, 128, 256
PULSES = np.array([[0, 100, 4094, 100, 0], [0, 100, 4095, 100, 0]], "<i2")
MARKS = """\
struct Mark {
  u32 flags;
  void columns(auto& declare) const { declare(flags, "flags"); }
};
struct Marks {
  Mark map(i16 x) const { return {u32(x)}; }
};
"""


def row_of(*stages, source='type = "file", path = "in.npy"', sink='type = "csv"'):
    """A pipeline file. Each node is given as the inside of its table."""
    nodes = [source, *stages, sink]
    names = [f"n{number}" for number in range(len(nodes))]
    tables = "".join(f"{name} = {{ {node} }}\n" for name, node in zip(names, nodes, strict=True))
    return f'connect = ["{" -> ".join(names)}"]\n[node]\n{tables}'


class FlagCase(FileCase):
    def column(self, outcome, name="flags"):
        self.assertEqual(outcome.status, 0, outcome.err)
        return [row[name] for row in outcome.rows]

    def replay(self, records, flags):
        """The source for these records of int16, with these flags."""
        records = np.array(records, "<i2")
        each = [Record(n, record, flags=flags[n]) for n, record in enumerate(records)]
        self.write("in.hrec", recording(each, shape=records.shape[1:]))
        return 'type = "file", path = "in.hrec"'


class Scales(FlagCase):
    def test_a_pgm_is_saturated_at_its_greatest_value(self):
        self.write("in.pgm", b"P2 2 1 4095 7 4095\nP2 2 1 4095 7 4094\n")
        outcome = self.peaks("in.pgm", command="centroid")
        self.assertEqual(self.column(outcome, "saturated"), [1, 0])
        self.assertEqual(self.column(outcome), [2, 0])
        self.assertIn("\n1 record with saturated samples\n", outcome.err)
        outcome = self.peaks("in.pgm", "--full-scale", 7, command="centroid")
        self.assertEqual(self.column(outcome, "saturated"), [2, 2])

    def test_a_files_full_scale_is_the_default_saturation_of_peaks(self):
        self.save(PULSES)
        self.assertEqual(self.column(self.peaks("in.npy", "--full-scale", 4095)), [0, 1])
        outcome = self.peaks("in.npy")
        self.assertEqual(self.column(outcome), [0, 0])
        self.assertNotIn("saturated", outcome.err)

    def test_a_raw_dark_frame_does_not_take_the_inputs_full_scale(self):
        self.write("in.raw", PULSES[1].tobytes())
        self.write("dark.raw", bytes(10))
        flags = "--dtype", "int16", "--shape", "1x5", "--dark", "dark.raw", "--full-scale", 4095
        self.assertEqual(self.column(self.peaks("in.raw", *flags, command="centroid")), [2])


class ScalesOnGpu(OnGpu, Scales):
    pass


class BadScales(FlagCase):
    def test_a_scale_that_no_sample_can_reach_is_refused(self):
        self.assert_refused(self.peaks("in.npy", "--full-scale", 32768), "--full-scale", "32767")
        self.assert_refused(self.peaks("in.npy", "--full-scale", 0), "--full-scale")
        self.save(PULSES.astype("f4"))
        self.assert_refused(self.peaks("in.npy", "--full-scale", 9), "float32", "--saturation")


class Tables(FlagCase):
    def test_a_csv_row_shows_the_incomplete_record_on_which_the_integrator_holds(self):
        source = self.replay([[0], [100], [0]], [0, INCOMPLETE, 0])
        outcome = self.run_file(row_of('type = "integrator"', source=source))
        self.assertEqual(outcome.out, "record,index,value,flags\n0,0,0,0\n1,0,0,32\n2,0,0,0\n")

    def test_peaks_and_centroids_show_an_incomplete_record_in_their_own_column(self):
        self.replay(PULSES, [INCOMPLETE, 0])
        for command in "peaks", "centroid":
            outcome = self.peaks("in.hrec", command=command)
            self.assertEqual(self.column(outcome), [INCOMPLETE, 0])
            self.assertEqual(outcome.out.count("flags"), 1)
            self.peaks("in.hrec", "-o", "out.npy", command=command)
            flags = np.load(self.folder / "out.npy")["flags"]
            self.assertEqual(flags.ravel().tolist(), [INCOMPLETE, 0])
            self.assertFalse((self.folder / "out.npy.flags").exists())

    def test_peaks_show_what_an_earlier_stage_has_found(self):
        stages = 'type = "baseline"', 'type = "peaks"'
        self.save(np.array([[0, 100, 32767, 32767, 100, 0], [0, 100, 0, 0, 0, 0]], "i2"))
        self.assertEqual(self.column(self.run_file(row_of(*stages))), [SATURATED, 0])
        self.save(np.array([[0, 1, 0, 2, np.nan]], "f4"))
        self.assertEqual(self.column(self.run_file(row_of(*stages))), [NAN_EARLIER])

    def test_a_last_result_is_shown_and_counted_as_partial(self):
        self.save(np.array([[1], [2], [6]], "i2"))
        outcome = self.run_file(row_of('type = "average"'))
        self.assertEqual(outcome.out, "record,index,value,flags\n3,0,3,128\n")
        self.assertIn("\n1 partial result\n", outcome.err)
        self.save(PULSES)
        outcome = self.run_file(row_of('type = "average"', 'type = "peaks"'))
        self.assertEqual(self.column(outcome), [PARTIAL])

    def test_npy_has_a_file_of_flags_only_if_a_record_was_flagged(self):
        sink = 'type = "npy", path = "out.npy"'
        side = self.folder / "out.npy.flags"
        self.run_file(row_of(source=self.replay(PULSES, [0, INCOMPLETE]), sink=sink))
        self.assertEqual(np.load(side).tolist(), [0, INCOMPLETE])
        self.run_file(row_of(source=self.replay(PULSES, [0, 0]), sink=sink))
        self.assertFalse(side.exists())

    def test_rows_whose_count_varies_each_have_their_records_flags(self):
        source = self.replay([[0, 9, 0, 0, 9, 0, 0], [0] * 7, [0, 9, 0, 0, 0, 0, 0]], [32, 32, 0])
        cfd = 'type = "cfd", threshold = 5, delay = 1'
        self.assertEqual(self.column(self.run_file(row_of(cfd, source=source))), [32, 32, 0])
        self.run_file(row_of(cfd, source=source, sink='type = "npy", path = "out.npy"'))
        self.assertEqual(np.load(self.folder / "out.npy.flags").tolist(), [32, 32, 0])

    def test_a_users_column_named_flags_is_left_alone(self):
        self.write("mine.hpp", MARKS.encode())
        source = self.replay([[5]], [INCOMPLETE])
        outcome = self.run_file(row_of('type = "Marks", header = "mine.hpp"', source=source))
        self.assertEqual(outcome.out, "record,flags,record_flags\n0,5,32\n")

    def test_json_lines_have_the_flags_that_a_stage_has_set(self):
        self.save(np.array([[1], [255]], "u1"))
        outcome = self.run_file(chain('type = "convert"', 'type = "jsonl"'))
        self.assertEqual([line["flags"] for line in json_lines(outcome.out)], [0, SATURATED])

    def test_a_resumed_csv_keeps_the_columns_that_it_has(self):
        self.save(np.array([[5], [7]], "i2"))
        text = row_of(
            source='type = "file", path = "in.npy", first_record = 1',
            sink='type = "csv", path = "out.csv"',
        )
        for header, end in ("record,index,value", ""), ("record,index,value,flags", ",0"):
            self.write("out.csv", f"{header}\n0,0,5{end}\n1,0,6{end}\n".encode())
            self.assertEqual(self.run_file(text).status, 0)
            written = (self.folder / "out.csv").read_text()
            self.assertEqual(written, f"{header}\n0,0,5{end}\n1,0,7{end}\n")


class TablesOnGpu(OnGpu, Tables):
    pass


class SharedMemory(ShmCase):
    def test_a_consumer_gets_the_flag_for_the_sources_full_scale(self):
        process = self.start_waiting("shm:x", "--full-scale", 4095, "-o", "shm:y")
        producer = self.producer()
        consumer = self.consumer()
        producer.send(*PULSES)
        for flags in 0, SATURATED:
            self.assertEqual(consumer.take(), OK)
            self.assertEqual(consumer.result.flags, flags)
        producer.call("close")
        self.assertEqual(self.finish(process).status, 0)


class ManyAxes(ShmCase):
    SHAPES = (2, 3, 4), (2, 1, 3, 4)

    def records_of(self, shape):
        return np.arange(48, dtype="<i2").reshape(2, *shape), "x".join(map(str, shape))

    def test_files_and_sinks_keep_three_or_four_axes(self):
        add = 'type = "add", amount = 0'
        for shape in self.SHAPES:
            records, text = self.records_of(shape)
            self.write("in.raw", records.tobytes())
            self.write("flat.npy", npy_bytes(records.ravel()))
            self.save(records)
            for source in (
                f'type = "file", path = "in.raw", dtype = "int16", shape = "{text}"',
                f'type = "file", path = "flat.npy", shape = "{text}"',
                'type = "file", path = "in.npy"',
            ):
                self.run_file(row_of(add, source=source, sink='type = "npy", path = "out.npy"'))
                self.assertEqual(np.load(self.folder / "out.npy").tolist(), records.tolist())
            lines = json_lines(self.run_file(row_of(add, sink='type = "jsonl"')).out)
            self.assertEqual([line["values"] for line in lines], records.tolist())
            self.assert_gives(self.run_file(row_of(add)), records.reshape(2, -1))

    def test_a_shape_that_would_scramble_frames_is_refused(self):
        self.save(self.records_of((2, 3, 4))[0])
        outcome = self.run_file(row_of(source='type = "file", path = "in.npy", shape = "2x4x3"'))
        self.assert_refused_at(outcome, 3, "4 rows and 3 columns")

    def test_shared_memory_counts_all_axes_but_the_last_as_rows(self):
        for shape in self.SHAPES:
            records, text = self.records_of(shape)
            source = f'type = "shm", name = "x", depth = 2, shape = "{text}"'
            process = self.start_file(row_of(source=source, sink='type = "jsonl"'))
            producer = self.producer(shape=(6, 4))
            producer.send(*records)
            producer.call("close")
            lines = json_lines(self.finish(process).out)
            self.assertEqual([line["values"] for line in lines], records.tolist())

            self.save(records)
            process = self.start_file(row_of(sink='type = "shm_sink", name = "y", depth = 2'))
            consumer = self.consumer()
            form = consumer.call("format")[0]
            self.assertEqual((form.rows, form.columns), (6, 4))
            for record in records:
                self.assertEqual(consumer.take(), OK)
                self.assertEqual(consumer.values["value"].tolist(), record.ravel().tolist())
            self.assertEqual(self.finish(process).status, 0)
