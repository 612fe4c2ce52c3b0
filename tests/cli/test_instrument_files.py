"""Instruments' own binary formats. The host reads them, so one back end is enough."""

import itertools
import struct

import numpy as np
from instrument_files import GAIN, OFFSET, compass, isf, keysight, lecroy, wavedump, wfm
from support import HEADER, chain, npy_bytes
from test_file_parts import TALL, PartsCase

# Record r has one peak, at index r + 1.
STORED = np.array([[1, 50, 2, 1, 0, 0], [0, 1, 60, 2, 1, 1], [2, 2, 1, 70, 3, 1]])
VOLTS = STORED * GAIN + OFFSET
TIMES = [0, 0.75, 1.5]
TAGS = [0, 750_000_000, 1_500_000_000]
FLOATS = VOLTS.astype("f4")
WORDS = STORED.astype("<i2")


def segments(labels=("1",)):
    return [(label, i + 1, {1: FLOATS[i] + c}) for i in range(3) for c, label in enumerate(labels)]


class Lecroy(PartsCase):
    def test_each_template_order_and_width_gives_segments_in_volts(self):
        for old, dtype in itertools.product((False, True), ("i1", "<i2", ">i2")):
            with self.subTest((old, dtype)):
                content = lecroy(STORED.astype(dtype), TIMES, old=old, text=b"a note")
                self.assert_reads(content, VOLTS, tags=TAGS)

    def test_prefixes_and_blocks_before_the_samples_are_passed_over(self):
        for prefix in b"", b"C1:WF ALL,#9000000374":
            self.assert_reads(lecroy(WORDS[:1], prefix=prefix, ris=16), VOLTS[:1])

    def test_padding_of_a_rolled_or_aborted_acquisition_is_left_out(self):
        self.assert_reads(lecroy(WORDS[:1], more={124: ("2i", 1, 3)}), VOLTS[:1, 1:4])
        aborted = lecroy(WORDS, TIMES[:2], more={124: ("2i", 0, 11), 144: ("i", 2)})
        self.assert_reads(aborted, VOLTS[:2], tags=TAGS[:2])

    def test_a_second_array_gives_further_channels(self):
        for kind, channel, expected in [
            (6, "max", VOLTS[0]),
            (6, "min", VOLTS[1]),
            (5, "imag", VOLTS[1]),
            (9, "max", VOLTS[1, 1::2]),
        ]:
            content = lecroy(WORDS[:1], second=WORDS[1], more={316: ("h", kind)})
            self.assert_reads(content, [expected], f'channel = "{channel}"')

    def test_the_top_of_an_8_bit_adc_is_saturated(self):
        rows = self.search(lecroy(np.array([[0, 32256, 0], [0, 32512, 0]], "i2"), TIMES[:2])).rows
        self.assertEqual([row["flags"] != 0 for row in rows], [False, True])


class Tektronix(PartsCase):
    def test_an_isf_curve_has_any_keywords_and_encoding(self):
        dtypes = "i1", "u1", ">i2", "<i2", ">u2", "<i4", ">f4", "<f4"
        for i, dtype in enumerate(dtypes):
            with self.subTest(dtype):
                self.assert_reads(isf(STORED[0].astype(dtype), short=i % 2 == 0), VOLTS[:1])
        self.assert_reads(isf(WORDS[0], text=True) + b"\r\n", [VOLTS[0]] * 2, "repeat = 2")
        self.assert_reads(isf(WORDS, more="NR_FR 3;"), VOLTS)

    def test_curves_and_envelopes_are_channels(self):
        for text in False, True:
            content = isf(WORDS[0], text=text) + b";"
            content += isf(WORDS[1], text=text, name="Ch2", points="ENV")
            self.assert_refused(self.search(content), '0 ("Ch1"), 1 ("Ch2 min"), 2 ("Ch2 max")')
            self.assert_reads(content, VOLTS[:1], 'channel = "ch1"')
            self.assert_reads(content, VOLTS[1:2, 1::2], 'channel = "max"')

    def test_each_wfm_version_order_and_type_gives_frames_with_their_times(self):
        cases = [*itertools.product((1, 2, 3), ("<i2", ">i2"))]
        cases += [(3, dtype) for dtype in (">i4", "<u4", ">u8", ">f4", "<f8", "u1", "i1")]
        for i, (version, dtype) in enumerate(cases):
            with self.subTest((version, dtype)):
                content = wfm(STORED.astype(dtype), version, charge=i % 3, spare=i % 2)
                self.assert_reads(content, VOLTS, tags=TAGS)

    def test_a_wfm_file_may_be_digital_paired_or_stopped_early(self):
        digital = wfm(np.array([[1, -128]], "i1"), more={122: ("I", 6)})
        self.assert_reads(digital, [[1, 128]])
        complex_samples = wfm(WORDS, named=b"tekmeta!IQ_span")
        self.assert_reads(complex_samples, VOLTS[:, 1::2], 'channel = "Q"', TAGS)
        self.assert_reads(wfm(WORDS[:1], more={244: ("I", 1)}), VOLTS[:1, ::2], 'channel = "min"')
        self.assert_reads(wfm(WORDS, more={150: ("I", 2)}), VOLTS[:2], tags=TAGS[:2])
        self.assert_refused(self.search(wfm(WORDS, more={122: ("I", 5)})), "not read")


class Keysight(PartsCase):
    def test_each_version_and_header_gives_segments_of_the_chosen_channel(self):
        cookies = b"AG01", b"AG03", b"AG10", b"RG01", b"RG03"
        for cookie, header in zip(cookies, (136, 140, 144, 128, 140), strict=True):
            with self.subTest(cookie):
                content = keysight(segments(("1", "2")), cookie, header)
                tags = TAGS if header > 128 else None
                self.assert_reads(content, VOLTS + 1, 'channel = "CH2"', tags)

    def test_channels_without_labels_are_told_from_segments(self):
        by_segment = segments(("", ""))
        for waveforms in by_segment, by_segment[::2] + by_segment[1::2]:
            self.assert_reads(keysight(waveforms, b"RG01"), VOLTS + 1, "channel = 1", TAGS)

    def test_each_buffer_is_a_channel(self):
        waveforms = [("1", i + 1, {3: FLOATS[i] - 1, 2: FLOATS[i]}) for i in range(3)]
        content = keysight([*waveforms, ("POD", 0, {6: STORED[0].astype("u1")})])
        self.assert_reads(content, VOLTS, 'channel = "CH1 max"', TAGS)
        self.assert_reads(content, STORED[:1], 'channel = "pod"')


class Caen(PartsCase):
    def test_wavedump_s_samples_show_their_width(self):
        noise = np.random.default_rng(1).normal(0, 2, (3, 64)).round()
        for dtype, level, further in [
            ("u1", 30, ()),
            ("u1", 67, ()),
            ("u1", 200, ()),
            ("u2", 257, ()),
            ("u2", 15000, ()),
            ("f4", 2050, ()),
            ("f4", 2050, (0x8000, 5)),
            ("f4", 300, (0, 0)),
        ]:
            with self.subTest((dtype, level, further)):
                events = (noise + level).astype(dtype)
                self.assert_reads(wavedump(events, further), events, tags=[70, 71, 72])
        self.assert_reads(wavedump(events[:1]), events[:1], tags=[70])

    def test_dtype_settles_a_width_that_nothing_shows(self):
        content = wavedump(np.zeros((2, 4), "u2"))
        self.assert_refused(self.search(content), "WaveDump", "--dtype")
        self.assert_reads(content, np.zeros((2, 8)), 'dtype = "uint8"', [70, 71])
        self.assert_reads(content, [[0] * 4] * 2, 'dtype = "uint16"\nshape = 4\nrecord_header = 24')

    def test_raw_numbers_are_not_taken_for_events(self):
        random = np.random.default_rng(0)
        noise = random.normal(0, 3, 50_000).round()
        arrays = [(noise + 28).astype("i4"), (noise + 200).astype("i4"), (noise + 100).astype("i8")]
        arrays += [np.r_[7, 3, 0, 0, 0, 0, 0, 0, noise.clip(0)].astype("u2")]
        for mean, dtype in itertools.product((0.2, 0.5, 1, 3), ("u1", "u2", "u4")):
            arrays.append(random.poisson(mean, 200_000).astype(dtype))
        for array in arrays:
            self.assert_refused(self.search(array.tobytes()), "neither", "--dtype")

    def test_a_guess_says_how_to_overrule_it(self):
        for content in wavedump(WORDS), compass(STORED, version=1):
            self.assertRegex(self.search(content).err, "taken for a CAEN.*dtype")
            self.assert_refused(self.search(content, "--channel", 7), "taken for", "--dtype")
            raw = self.search(content, "--dtype", "uint8", "--shape", len(content))
            self.assertEqual(raw.counts[0], 1)

    def test_compass_has_any_optional_fields(self):
        stamps = [2**60 + i for i in range(3)]
        for bits, version in [*itertools.product(range(8, 16), [2]), (9, 1), (13, 1), (15, 1)]:
            with self.subTest((bits, version)):
                self.assert_reads(compass(STORED, bits, version), STORED, tags=stamps)
        self.assert_reads(compass(STORED)[2:], STORED, tags=stamps)
        self.assert_reads(compass(STORED[:1], version=1), STORED[:1], tags=stamps[:1])
        for content in compass(STORED, 5), compass([[]] * 9, version=1):
            self.assert_refused(self.search(content), "without waveforms")

    def test_compass_s_boards_and_channels_are_told_apart(self):
        long = np.arange(40_000)
        events = [long, STORED[0], [], long + 1, STORED[1]]
        content = compass(events, sources=[(0, 1), (2, 1), (0, 1), (0, 1), (0, 3)])
        self.assert_refused(self.search(content), '0 ("B0CH1"), 1 ("B0CH3"), 2 ("B2CH1")')
        settings = 'channel = "b0ch1"\nrepeat = 2'
        self.assert_reads(content, [long, long + 1] * 2, settings, [2**60, 2**60 + 3] * 2)
        self.assert_reads(content, STORED[1:2], 'channel = "CH3"', [2**60 + 4])


class AnyInstrument(PartsCase):
    FILES = (
        lecroy(WORDS, TIMES),
        isf(WORDS, more="NR_FR 3;"),
        wfm(WORDS, charge=0)[:-8],
        keysight(segments()),
        wavedump(WORDS),
        compass(STORED),
        compass(STORED, version=1),
    )

    def assert_damaged_after_two(self, content):
        outcome = self.search(content)
        self.assertEqual([peak[:2] for peak in outcome.peaks], [(0, 1), (1, 2)], outcome.err)
        self.assert_ends_in_error(outcome, 2, "in.dat")

    def test_a_pipe_is_read_too(self):
        for content in self.FILES:
            self.assertEqual(self.peaks("-", feed=content).counts, (3, 3, 0))

    def test_a_damaged_file_gives_its_whole_records_and_then_an_error(self):
        for content in self.FILES:
            self.assert_damaged_after_two(content[:-3])
        for content in self.FILES[3:]:
            self.assert_damaged_after_two(content[:-30])
        uneven = [WORDS[0], WORDS[1], np.tile(WORDS[2], 2)]
        self.assert_damaged_after_two(wavedump(uneven))
        self.assert_damaged_after_two(compass(uneven))
        self.assert_damaged_after_two(keysight([*segments()[:2], ("1", 3, {1: FLOATS[2, :4]})]))

    def test_a_file_that_ends_before_its_first_record_is_refused(self):
        for content in *self.FILES[:4], self.FILES[5]:
            self.assert_refused(self.search(content[:28]), "cut off")

    def test_info_says_whether_a_file_is_cut_off(self):
        for content in self.FILES:
            for cut in 0, 3:
                outcome = self.search(content[: len(content) - cut], command="info", backend="")
                self.assertEqual("cut off" in outcome.out, cut != 0, outcome)

    def test_info_gives_units_and_times(self):
        for content in self.FILES[0], *self.FILES[2:4]:
            text = self.search(content, command="info", backend="").out
            self.assertRegex(text, '3 records of 6 float32 in "V".*every 0.5 s from -1 s; the tag')

    def test_kinds_that_are_not_read_are_named(self):
        for name, content, words in [
            ("a.bin", struct.pack("<6IdI", 4, 4096, 1, 0, 0, 0, 0.1, 8), "Siglent"),
            ("a.wfm", b"\2\0\0\0", "Rigol"),
            ("a.bin", keysight(segments(), b"RG01", 144), "Rigol"),
        ]:
            self.assert_refused(
                self.peaks(self.write(name, content + bytes(99))), words, "not read"
            )


class Tags(PartsCase):
    def test_csv_has_a_tag_column_only_where_the_file_has_tags(self):
        outcome = self.search(lecroy(WORDS, TIMES))
        self.assertEqual(outcome.out.splitlines()[0], HEADER + ",tag")
        self.assertEqual([row["tag"] for row in outcome.rows], TAGS)
        self.assertEqual(self.search(lecroy(WORDS[:1])).out.splitlines()[0], HEADER)

    def test_csv_with_tags_is_resumed(self):
        whole = self.search(lecroy(WORDS, TIMES)).out
        for first in 0, 2:
            self.peaks("in.dat", "-o", "out.csv", "--first-record", first)
            self.assertEqual((self.folder / "out.csv").read_text(), whole)

    def test_npy_has_them_in_a_field_or_in_a_file_beside_it(self):
        self.search(lecroy(WORDS, TIMES), "-o", "out.npy")
        self.assertEqual(np.load(self.folder / "out.npy")["tag"].tolist(), TAGS)
        text = chain(sink='type = "npy"\npath = "out.npy"')
        self.run_file(text.replace("in.npy", "in.dat"))
        self.assertEqual(np.load(self.folder / "out.npy.tags").tolist(), TAGS)
        self.run_file(text)
        self.assertFalse((self.folder / "out.npy.tags").exists())

    def test_a_window_has_the_tag_of_the_record_that_completes_it(self):
        self.write("in.npy", lecroy(WORDS, TIMES))
        connect = '{ from = "card", to = "stage", window = 9 }, "stage -> table"'
        rows = self.run_file(chain(connect=connect)).rows
        self.assertEqual([row["tag"] for row in rows[::9]], TAGS[1:])


class Traces(PartsCase):
    def test_a_pipeline_needs_an_axis_where_a_stage_takes_traces(self):
        self.write("in.npy", npy_bytes(TALL))
        converted = chain('type = "peaks"', connect='"card -> wide -> stage -> table"')
        for text in chain('type = "peaks"'), converted + '[node.wide]\ntype = "convert"':
            self.assert_refused_at(self.check(text), 4, "ambiguous", "axis")
            self.assertEqual(self.check(text.replace('.npy"', '.npy"\naxis = 0')).status, 0)
        windowed = '{ from = "card", to = "stage", window = 9 }, "stage -> table"'
        for text in chain(), chain('type = "peaks"', connect=windowed):
            self.assertEqual(self.check(text).status, 0)
