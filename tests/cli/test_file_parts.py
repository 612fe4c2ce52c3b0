"""Files that hold more than one trace. The host reads them, so one back end is enough."""

from datetime import datetime, timedelta

import numpy as np
from pictures import fits, need
from support import FileCase, json_lines, npy_bytes

EVENTS = [[0, 9, 0], [7, 8, 0], [0, 9, 0]]
TALL = np.arange(400, dtype="i2").reshape(100, 4)
TITLES = "Segments,2,SegmentSize,3\nSegment,TrigTime,TimeSinceSegment1\n#1,today,0\n#2,today,1e-3\n"


def lines(text):
    return text.replace(" / ", "\n") + "\n"


def compass(events, channels=(0, 0, 0)):
    rows = [
        f"0;{channel};{2**60 + i};5;0x4000;" + ";".join(map(str, samples))
        for i, (channel, samples) in enumerate(zip(channels, events, strict=True))
    ]
    return "\n".join(["BOARD;CHANNEL;TIMETAG;ENERGY;FLAGS;SAMPLES", *rows, ""])


def wavedump(events):
    return "".join(
        f"Record Length: {len(samples)}\nBoardID: 31\nChannel: 0\nPattern: 0x0000\n"
        f"Trigger Time Stamp: {70 + i}\n" + "".join(f"{sample}\n" for sample in samples)
        for i, samples in enumerate(events)
    )


class PartsCase(FileCase):
    def put(self, content):
        return self.write("in.dat", content.encode() if isinstance(content, str) else content)

    def assert_reads(self, content, records, settings="", tags=None):
        outcome = self.run_file(
            'connect = ["file -> out"]\nnode.out = { type = "jsonl" }\n'
            f'[node.file]\ntype = "file"\npath = "{self.put(content)}"\n{settings}'
        )
        self.assertEqual(outcome.status, 0, outcome.err)
        found = json_lines(outcome.out)
        self.assertEqual([line["values"] for line in found], np.array(records).tolist())
        self.assertEqual([line["tag"] for line in found], tags or [0] * len(found))
        return outcome

    def search(self, content, *flags, **options):
        return self.peaks(self.put(content), *flags, **options)


class Segments(PartsCase):
    def test_titles_or_a_time_that_starts_again_make_records(self):
        restarting = lines("0,0 / 1,1 / 2,5 / 0,2 / 1,9 / 2,0")
        running_on = lines("Time,Ampl / 0,0 / 1,1 / 2,5 / 10,2 / 11,9 / 12,0")
        records = [[0, 1, 5], [2, 9, 0]]
        self.assert_reads(restarting, records)
        self.assert_reads("t,v\n" + restarting, records * 2, "repeat = 2")
        self.assert_reads(("t,v\n" + restarting) * 2, records * 2)
        for text in running_on, lines("Ampl / 0 / 1 / 5 / 2 / 9 / 0"):
            self.assert_reads(TITLES + text, records, tags=[0, 1_000_000])

    def test_a_short_last_segment_is_an_error_after_the_whole_ones(self):
        outcome = self.search(lines("t,v / 0,0 / 1,5 / 2,0 / 0,2 / 1,9"))
        self.assertEqual(outcome.peaks, [(0, 1, 5)])
        self.assert_ends_in_error(outcome, 2, "after 1 of its 2 records")
        self.assert_refused(self.search(TITLES + "1\n" * 7), "7 rows", "2 segments of 3")

    def test_a_bad_row_is_an_error_after_the_segments_before_it(self):
        rows = [f"{i % 500},{i % 500 == 7:d}\r\n" for i in range(20_000)]
        rows[15_250] = "250,OVER\r\n"
        outcome = self.search("t,v\r\n" + "".join(rows))
        self.assertEqual(outcome.peaks, [(record, 7, 1) for record in range(30)])
        self.assert_ends_in_error(outcome, 2, "line 15252")

    def test_unequal_segments_are_never_joined(self):
        for name in "t", "Time", "Second":
            text = f"{name},v\n" + "".join(f"{i},1\n" for n in (100, 98, 100) for i in range(n))
            self.assert_refused(self.search(text, "--channel", "v"), "unevenly")


class Events(PartsCase):
    def test_each_event_is_a_record_with_its_stamp(self):
        stamps = [2**60 + i for i in range(3)]
        for text in compass(EVENTS), "\ufeff2026 run\n" + compass(EVENTS).replace(";", ","):
            self.assert_reads(text, EVENTS, tags=stamps)
        self.assert_reads(wavedump(EVENTS), EVENTS * 2, "repeat = 2", [70, 71, 72] * 2)
        self.assert_reads("Record Length: 3\n0\n9\n0\n" * 2, [EVENTS[0]] * 2)
        piped = self.peaks("-", feed=compass(EVENTS).encode())
        self.assert_finds(piped, [(0, 1, 9), (1, 1, 8), (2, 1, 9)])

    def test_a_long_file_is_read_with_any_line_ending(self):
        events = np.arange(40_000).reshape(10, 4000)
        for end in "\n", "\r\n", "\r":
            self.assert_reads(wavedump(events).replace("\n", end), events, tags=[*range(70, 80)])

    def test_a_title_does_not_make_events(self):
        self.assert_reads(lines("Scope data / 0 1 2 / 1 3 4"), [[2, 4]], "column = 3")
        self.assert_reads(lines("Record Length: 2 / Channel: A / 1 / 2"), [[1, 2]])

    def test_mixed_channels_need_a_choice(self):
        text = compass(EVENTS, (2, 5, 2))
        self.assert_refused(self.search(text), '--channel to one of 0 ("CH2"), 1 ("CH5")')
        self.assert_finds(self.search(text, "--channel", "ch5"), [(0, 1, 8)])

    def test_damage_is_an_error_after_the_whole_events(self):
        for text, line in [
            (compass(EVENTS)[:-3], 4),
            (compass(EVENTS)[:-15], 4),
            (compass([*EVENTS[:2], [0, "x", 0]]), 4),
            (wavedump(EVENTS)[:-2], 17),
            (wavedump(EVENTS)[:-6], 17),
        ]:
            with self.subTest(text):
                outcome = self.search(text)
                self.assertEqual(outcome.peaks, [(0, 1, 9), (1, 1, 8)])
                self.assert_ends_in_error(outcome, 2, f"line {line}:")


class Axes(PartsCase):
    def test_a_table_is_read_either_way(self):
        table = np.array([[0, 1, 5, 1, 0], [0, 7, 2, 0, 0], [0, 0, 0, 3, 0]])
        text = lines("0,1,5,1,0 / 0,7,2,0,0 / 0,0,0,3,0")
        self.assert_refused(self.search(text), "ambiguous", "--column", "--axis")
        self.assert_reads(text, table, "axis = 1")
        self.assert_reads(text, table.T, "axis = 0")
        self.assert_reads(text, table[1:2], "axis = 1\nchannel = 1")
        self.assert_reads(text, table.T[1:2], "channel = 1")

    def test_times_and_labels_are_no_samples_along_either_axis(self):
        self.assert_reads(lines("t,a,b / 0,4,5 / 1,6,3"), [[4, 6], [5, 3]], "axis = 0")
        for header in "event,s0,s1", ",0,1":
            self.assert_reads(lines(f"{header} / 0,4,5 / 1,6,3"), [[4, 5], [6, 3]], "axis = 1")

    def test_a_few_long_columns_need_an_axis(self):
        self.assert_refused(self.search(npy_bytes(TALL)), "100x4", "--axis to 0 for 4 records")
        for order in "CF":
            content = npy_bytes(TALL.copy(order))
            self.assert_reads(content, TALL.T, "axis = 0")
            self.assert_reads(content, TALL.T[2:3], "channel = 2")
            self.assert_reads(content, TALL[7:8], "axis = 1\nchannel = 7")
            self.assertEqual(self.peaks("-", "--axis", 0, feed=content).counts, (4, 0, 0))
        self.assertEqual(self.search(content, "--axis", 1).counts, (100, 0, 0))
        self.assert_refused(self.search(content, "--channel", 4), "4 columns")
        self.assert_refused(self.search(npy_bytes(TALL[None]), "--axis", 0), "leave out --axis")

    def test_many_long_columns_are_read_by_rows_with_a_notice(self):
        content = npy_bytes(np.zeros((200, 32)))
        self.assertRegex(self.search(content).err, "200 records of 32 samples.*axis to 0")
        self.assertNotIn("axis", self.search(content, "--axis", 1).err)

    def test_an_extra_axis_needs_a_channel_or_a_shape(self):
        events = TALL.reshape(5, 2, 40)
        self.assert_refused(self.search(npy_bytes(events)), "--channel", "--shape to 40")
        self.assertEqual(self.search(npy_bytes(events), "--shape", 40).counts, (10, 0, 0))
        for order in "CF":
            for array in events, events.swapaxes(1, 2):
                for channel in 0, 1:
                    content = npy_bytes(array.copy(order))
                    self.assert_reads(content, events[:, channel], f"channel = {channel}")
        self.assert_refused(self.search(content, "--channel", 2), "2 channels")

    def test_channels_that_are_named_by_numbers_go_by_ch(self):
        text = lines("x-axis,1,2 / second,Volt,Volt / 0,4,5 / 1,6,3")
        self.assert_refused(self.search(text, "--channel", 2), '0 ("CH1"), 1 ("CH2")')
        for channel in "1", '"ch2"':
            self.assertIn('"CH2"', self.assert_reads(text, [[5, 3]], f"channel = {channel}").err)

    def test_a_single_column_is_one_trace(self):
        self.assert_finds(self.search(npy_bytes(np.eye(9)[:, 4:5])), [(0, 4, 1)])

    def test_a_decoded_array_is_turned_too(self):
        need(self, "FITS")
        self.assert_reads(fits(TALL), [*TALL.T] * 2, "axis = 0\nrepeat = 2")
        self.assert_reads(fits(TALL), TALL.T[1:2], "dataset = 0\nchannel = 1")


class Rows(PartsCase):
    def test_empty_cells_at_the_edges_are_left_out_with_a_notice(self):
        text = lines("t,v / -1, / 0,0 / 1,5 / 2,0 / 3, / 4, / 5,")
        for separator in ",;\t":
            outcome = self.assert_reads(text.replace(",", separator), [[0, 5, 0]])
            self.assertIn("left out 4 empty rows", outcome.err)

    def test_uneven_times_are_refused_and_rounded_ones_are_not(self):
        def export(times):
            return "time,v\n" + "".join(f"{time},1\n" for time in times)

        for times in [
            [0, 1, 2, 3, 13, 14],
            [0, 0.001, 0.002, 0.013],
            [1, 10, 100, 1000],
            [*range(50), *range(51, 99)],
            [0, 1, 2, "nan", 4],
        ]:
            with self.subTest(times):
                self.assert_refused(self.search(export(times)), "unevenly", "line", "--uneven")
                self.assert_reads(export(times), [[1] * len(times)], "uneven = true")
        for form, step in (".0f", 0.4), (".3f", 1 / 360), (".2e", 3.3e-7), ("g", 1 / 3):
            with self.subTest(form):
                self.assert_reads(export(format(i * step, form) for i in range(999)), [[1] * 999])

    def test_dates_and_times_of_day_are_checked_for_gaps(self):
        def export(form, seconds):
            start = datetime(2024, 2, 29, 23, 59, 58)
            stamps = [(start + timedelta(seconds=time)).strftime(form) for time in seconds]
            return "".join(f"{stamp.replace('#', str(i))},1\n" for i, stamp in enumerate(stamps))

        for form, step in [
            ("%Y-%m-%d %H:%M:%S", 1),
            ("#,%Y-%m-%dT%H:%M:%S.%f+01:00", 0.25),
            ("%d.%m.%Y,%H:%M", 60),
            ("%m/%d/%y %I:%M:%S %p", 3600),
            ("%H:%M:%S", 1),
            ("%Y/%m/%d", 86400),
        ]:
            with self.subTest(form):
                self.assert_reads(export(form, np.arange(30.0) * step), [[1] * 30])
                gapped = export(form, np.array([0.0, 1, 2, 13, 14]) * step)
                self.assert_refused(self.search(gapped), "unevenly", "line 4")
        self.assert_reads(export("%H:%M:%S", np.arange(30) * 0.4), [[1] * 30])

    def test_an_odd_first_row_is_never_dropped(self):
        for cell in "inf", "\u22120.5", "about 0.5", "~5", "OVER":
            for text in f"{cell} / 1 / 0", f"0,{cell} / 1,1 / 2,0", f"{cell},3 / 1,1 / 2,0":
                with self.subTest(text):
                    self.assertEqual(self.search(lines(text)).status, 2)
        for title in "Channel 1", "CH1", "Gain: 0.5", "# about 0.5":
            self.assert_reads(lines(f"{title} / 0 / 1 / 0"), [[0, 1, 0]])

    def test_a_header_that_numbers_the_columns_is_ambiguous(self):
        frame = lines("0,1,2,3 / 0,0,0,0 / 0,0,9,0 / 0,0,0,0")
        self.assert_refused(self.search(frame, command="centroid"), "ambiguous", "--first-row")
        (row,) = self.search(frame, "--first-row", "header", command="centroid").rows
        self.assertEqual((row["x"], row["y"]), (2, 1))
        for text in "0 / 0.0 / 1.5", "0,1 / 0.0,0.0 / 0.1,1.5":
            self.assert_refused(self.search(lines(text)), "line 1", "--first-row")
            self.assert_reads(lines(text), [[0, 1.5]], 'first_row = "header"')
        self.assert_reads(lines("0 / 0.0 / 1.5"), [[0, 0, 1.5]], 'first_row = "samples"')
        self.assert_reads(lines("0,1 / 1,5 / 2,0"), [[1, 5, 0]])


class Info(PartsCase):
    def info(self, content):
        return self.search(content, command="info", backend="")

    def test_lists_each_part_with_its_flags(self):
        for content, *words in [
            (
                lines("Time (ms),CH1 (V),CH2 / 2,1,1 / 4,0,0"),
                '--channel 0: "CH1 (V)", 2 float64 in "V", every 2 ms from 2 ms\n',
                "--axis 1: ",
            ),
            (compass(EVENTS), "no flag: ", "3 records of 3 float64; the tag is"),
            (npy_bytes(TALL), "is a .npy file", "--axis 0: 4 records of 100\n"),
        ]:
            outcome = self.info(content)
            for word in words:
                self.assertIn(word, outcome.out, outcome.err)

    def test_a_dataset_s_flag_picks_it(self):
        need(self, "FITS")
        content = fits() + fits(TALL, True, EXTNAME="SCI") + fits(-TALL, True, EXTNAME="SCI")
        self.assertIn("--dataset SCI,2: ", self.info(content).out)
        self.assert_reads(content, -TALL, 'dataset = "SCI,2"')

    def test_a_format_that_is_not_read_is_named_and_never_advised_as_raw(self):
        for start, name in (b"TDSm", "TDMS"), (b"root\0", "ROOT"), (b"fLaC", "sound"):
            content = start.ljust(64, b"\0")
            for outcome in self.info(content), self.search(content, "--dtype", "int16"):
                self.assert_refused(outcome, name, "not read")
                self.assertNotRegex(outcome.err, "raw|dtype")
        self.assert_finds(self.search(content, "--dtype", "int16", "--offset", 4), [])
