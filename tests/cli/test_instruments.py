"""Recordings of real instruments, from the folder that HEADRACE_TEST_DATA names."""

import math
import os
import unittest
from pathlib import Path
from unittest import mock

import numpy as np
from pictures import need
from support import FileCase, OnGpu, chain

DATA = os.environ.get("HEADRACE_TEST_DATA")


def centroids(path, windows, threshold):
    """Each window's x and y in a frame of the MMIRS sensor, or NaN where it is dark."""
    frame = np.fromfile(path, ">f4", 512**2, offset=5760).reshape(512, 512).astype(float)
    frame[frame <= threshold] = 0
    found = []
    for window in windows:
        left, top = math.ceil(window["x"] - 0.5), math.ceil(window["y"] - 0.5)
        y, x = np.mgrid[top : top + int(window["height"]), left : left + int(window["width"])]
        weights = frame[y, x]
        found.append([(axis * weights).sum() / (weights.sum() or np.nan) for axis in (x, y)])
    return np.array(found)


@unittest.skipUnless(DATA, "HEADRACE_TEST_DATA is not set")
class Instruments(FileCase):
    def recording(self, name, flags, **options):
        return self.peaks(Path(DATA, name).resolve(), *flags.split(), **options)

    def photomultiplier(self, more_flags="", **options):
        flags = "--polarity negative --height 0.035 --prominence 0.03 " + more_flags
        return self.recording("pmt_muon_double_pulses.npy", flags, **options)

    def test_photomultiplier_pulses_are_those_of_scipy(self):
        outcome = self.photomultiplier()
        self.assertEqual((outcome.status, outcome.counts), (0, (60, 131, 0)))
        self.assertEqual(len(outcome.rows), 131)
        for record, indices in {0: [204, 791], 2: [203, 208, 3837]}.items():
            self.assertEqual([index for r, index, _ in outcome.peaks if r == record], indices)

    def test_rows_are_the_same_on_every_back_end_however_it_runs(self):
        expected = self.photomultiplier(backend="cpu").out
        for flags in "", "--period 30us", "--budget 2", "--budget 5", "--mode launch":
            with self.subTest(flags):
                self.assertEqual(self.photomultiplier(flags).out, expected)

    def test_a_lecroy_sequence_has_one_pulse_in_each_record(self):
        flags = "--dtype int16 --shape 502 --offset 677 --height 0 --prominence 5000"
        outcome = self.recording("lecroy_pulse_sequence.trc", flags)
        self.assertEqual(outcome.status, 0, outcome.err)
        self.assertEqual([row["record"] for row in outcome.rows], list(range(20)))
        self.assertEqual({row["index"] for row in outcome.rows}, {368, 369})

    def test_a_laser_beam_has_the_centroids_of_numpy(self):
        for flags, centre in {
            "": (649.7231, 491.2801),
            "--threshold 20": (651.3917, 491.1281),
            "--threshold 20 --threshold-mode subtract": (651.2837, 491.1493),
        }.items():
            with self.subTest(flags):
                outcome = self.recording("beam_hene_8bit.pgm", flags, command="centroid")
                self.assertEqual(outcome.status, 0, outcome.err)
                rows = [(row["x"], row["y"]) for row in outcome.rows]
                np.testing.assert_allclose(rows, [centre], rtol=0, atol=5e-5)

    def test_a_telescope_s_raw_mirror_matrix_gives_the_product_of_numpy(self):
        path = Path(DATA, "mmt_surf2act_104x3222.f32").resolve()
        surface = np.sin(np.arange(3222)).astype("f4")
        self.save(surface)
        table = f'{{ path = "{path}", dtype = "float32", shape = "104x3222" }}'
        outcome = self.run_file(chain(f'type = "matvec"\nmatrix = {table}'))
        self.assertEqual(outcome.status, 0, outcome.err)
        values = [row["value"] for row in outcome.rows]
        np.testing.assert_allclose(values[:3], [0.0291, 0.0168, 0.0151], rtol=0, atol=5e-5)
        matrix = np.fromfile(path, "<f4").reshape(104, 3222).astype(float)
        np.testing.assert_allclose(values, matrix @ surface, rtol=0, atol=1e-5)

    def test_a_keysight_export_has_the_peaks_of_scipy(self):
        flags = "--column 3 --polarity negative --prominence 0.005"
        rows = self.recording("keysight_negative_pulse.csv", flags).rows
        self.assertEqual([row["index"] for row in rows], [1002, 1027, 1051, 1076, 1100, 1125])
        self.assertAlmostEqual(rows[0]["width"], 10.5714, places=4)

    def test_a_rigol_export_has_the_peaks_of_scipy_in_the_channel_that_is_named(self):
        outcome = self.recording("rigol_ds1054z_4ch.csv", "--column CH3 --prominence 2")
        self.assertEqual(outcome.counts, (1, 16, 0))
        self.assertEqual([row["index"] for row in outcome.rows[:5]], [53, 164, 276, 389, 401])
        self.assertIn('column 4 ("CH3"), lines 3 to 1202', outcome.err)
        self.assert_refused(self.recording("rigol_ds1054z_4ch.csv", ""), "4 signals", "--column")

    def assert_has_top(self, name, settings, shape, top, index):
        """The greatest sample of the first record of a file in instruments/."""
        source = f'"{Path(DATA, "instruments", name).resolve()}"\n{settings}'
        text = chain('type = "add"\namount = 0', 'type = "npy"\npath = "out.npy"').replace(
            '"in.npy"', source
        )
        outcome = self.run_file(text)
        self.assertEqual(outcome.status, 0, outcome.err)
        records = np.load(self.folder / "out.npy")
        self.assertEqual((records.shape, records[0].argmax()), (shape, index))
        np.testing.assert_allclose(records[0].max(), top, rtol=1e-7)

    def test_exports_with_an_empty_row_or_segments_have_their_tops(self):
        self.assert_has_top("keysight_last_empty.csv", "channel = 0", (1, 1999), 0.27363065, 616)
        self.assert_has_top("lecroy_segmented.csv", "", (2, 1252), -0.0022576429, 409)

    def test_instruments_own_files_have_their_tops(self):
        self.assert_has_top("wavedump_binary_hpge.dat", "", (8, 10_000), 490, 3730)
        self.assert_has_top("lecroy_pylecroy_001.trc", "", (1, 10_002), 28.7988487, 450)
        self.assert_has_top("tek_example.isf", "", (1, 10_000), 17.1, 7495)
        self.assert_has_top("tek_data_test.wfm", "", (1, 1000), 0.244, 239)
        self.assert_has_top("keysight_dsox1102g_dual.bin", "channel = 0", (1, 4000), 2.7537689, 424)

    def test_a_lecroy_sequence_needs_no_flag_and_keeps_its_trigger_times(self):
        rows = self.recording("lecroy_pulse_sequence.trc", "--height 1 --prominence 0.625").rows
        self.assertEqual([row["record"] for row in rows], list(range(20)))
        self.assertEqual({row["index"] for row in rows}, {368, 369})
        times = np.fromfile(Path(DATA, "lecroy_pulse_sequence.trc"), "<f8", 40, offset=357)[::2]
        self.assertEqual([row["tag"] for row in rows], (times * 1e9).round().tolist())

    def test_an_infiniium_and_a_matlab_file_have_their_tops(self):
        self.assert_has_top("keysight_infiniium.h5", "", (1, 100000), 8.87733173, 81125)
        self.assert_has_top("ppg_heartpy.mat", "", (1, 2483), 854, 1272)

    def test_a_micro_manager_stack_and_packed_pixels_have_their_tops(self):
        self.assert_has_top("mm_ndtiff_v3.tif", "channel = 0", (5, 32, 32), 5846, 4)
        self.assert_has_top("packed_12bit.tif", "", (1, 100, 100), 30, 6822)

    def test_speech_and_a_sigmf_recording_have_their_levels(self):
        self.assert_has_top("../silero_speech_8s.wav", "", (1, 128000), 18105, mock.ANY)
        self.assertEqual(np.load(self.folder / "out.npy").sum(dtype=float), -209854)
        for channel, (ending, rms) in enumerate([("meta", 5419.47), ("data", 5489.4)]):
            path = Path(DATA, f"sigmf_logo.sigmf-{ending}").resolve()
            text = chain('type = "convert"', 'type = "npy"\npath = "out.npy"')
            self.run_file(text.replace('"in.npy"', f'"{path}"\nchannel = {channel}'))
            samples = np.load(self.folder / "out.npy").astype(float)
            self.assertAlmostEqual(np.sqrt(np.mean(samples**2)), rms, places=1)

    def test_a_tdms_file_is_refused_by_name(self):
        self.assert_refused(self.recording("instruments/tdmsreader_props.tdms", ""), "TDMS")

    def frame_through(self, name, stage='type = "convert"'):
        """What the stage makes of a recorded frame."""
        source = f'"{Path(DATA, name).resolve()}"\nas_frames = true'
        text = chain(stage, 'type = "npy"\npath = "out.npy"').replace('"in.npy"', source)
        outcome = self.run_file(text)
        self.assertEqual(outcome.status, 0, outcome.err)
        return np.load(self.folder / "out.npy")[0]

    def test_a_star_field_has_its_levels_and_saturated_pixels(self):
        need(self, "TIFF")
        frame = self.frame_through("stars_blackfly_16bit.tiff")
        self.assertEqual((frame.shape, frame.min(), np.median(frame)), ((768, 1024), 1200, 2256))
        outcome = self.recording("stars_blackfly_16bit.tiff", "", command="centroid")
        self.assertEqual([(row["maximum"], row["saturated"]) for row in outcome.rows], [(65535, 3)])

    def test_a_shack_hartmann_frame_keeps_its_negative_background(self):
        need(self, "FITS")
        frame = self.frame_through("sh_mmt_int16.fits")
        self.assertEqual((frame.shape, np.median(frame)), ((512, 512), -183))

    def test_slopes_are_zero_on_their_reference_and_those_of_numpy_on_the_sky(self):
        need(self, "FITS")
        found = self.recording("sh_mmirs_ref.fits", "", command="windows", backend="")
        self.write("windows.csv", found.out.encode())
        stage = 'type = "slopes"\nwindows = "windows.csv"\nthreshold = 100\n'
        np.save(self.folder / "reference.npy", self.frame_through("sh_mmirs_ref.fits", stage))
        stage += 'reference = "reference.npy"'
        np.testing.assert_allclose(self.frame_through("sh_mmirs_ref.fits", stage), 0, atol=1e-6)

        reference, sky = (
            centroids(Path(DATA, f"sh_mmirs_{name}.fits"), found.rows, threshold=100)
            for name in ("ref", "sky")
        )
        expected = np.nan_to_num(sky - reference).T.ravel()
        self.assertGreater(np.count_nonzero(abs(expected) > 0.1), 150)
        slopes = self.frame_through("sh_mmirs_sky.fits", stage)
        np.testing.assert_allclose(slopes, expected, rtol=0, atol=1e-4)


class InstrumentsOnGpu(OnGpu, Instruments):
    pass
