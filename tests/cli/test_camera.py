"""Aravis's fake camera through `centroid`. No other id is tried, so nothing is looked for."""

import signal

import numpy as np
from support import Case, OnGpu, read_until

SMALL = ("--region", "0,0,16,8", "--rate", 1000, "--depth", 4)


class CameraCase(Case):
    def start_camera(self, *arguments):
        return self.start("camera:Fake_1", *arguments, command="centroid")

    def film(self, *arguments):
        outcome = self.finish(self.start_camera(*arguments))
        if "built without Aravis" in outcome.err:
            self.assert_refused(outcome, "HEADRACE_ARAVIS")
            self.skipTest(outcome.last_line)
        return outcome

    def assert_measures(self, outcome, frame_of, count):
        """The fake camera's picture depends on the frame's id, which wraps after 135 frames."""
        self.assertEqual(outcome.status, 0, outcome.err)
        self.assertIn(f"{count} records, {count} centroids, 0 lost", outcome.err)
        y, x = np.mgrid[:8, :16]
        frames = [frame_of(x + y + (65400 + number) % 65535 + 1) for number in range(count)]
        expected = [(f.sum(), (f * x).sum() / f.sum(), (f * y).sum() / f.sum()) for f in frames]
        measured = [(row["flux"], row["x"], row["y"]) for row in outcome.rows]
        np.testing.assert_allclose(measured, expected, rtol=1e-6)


class Frames(CameraCase):
    def test_each_frame_is_measured_and_none_is_lost_as_the_ids_wrap(self):
        self.assert_measures(self.film(*SMALL, "--frames", 150), lambda ramp: ramp % 255, 150)

    def test_the_format_exposure_and_features_reach_the_camera(self):
        # The picture is scaled by 1 + gain + log10(exposure / 10 ms).
        settings = ("--pixel-format", "Mono16", "--exposure", "100ms", "--features", "GainRaw=1")
        outcome = self.film(*SMALL, *settings, "--frames", 3)
        self.assert_measures(outcome, lambda ramp: np.minimum(256 * ramp % 65535 * 3, 65535), 3)


class FramesOnGpu(OnGpu, Frames):
    pass


class Settings(CameraCase):
    def test_ctrl_c_stops_an_endless_acquisition(self):
        self.film(*SMALL, "--frames", 1)
        process = self.start_camera(*SMALL)
        seen = read_until(process.stdout.fileno(), lambda text: text.count(b"\n") > 2)
        process.send_signal(signal.SIGINT)
        outcome = self.finish(process, seen=seen)
        self.assertEqual(outcome.status, 130)
        self.assertIn(f"{len(outcome.rows)} centroids", outcome.err)

    def check(self, settings):
        self.film(*SMALL, "--frames", 1)
        text = f"""connect = ["camera -> spot -> table"]
            node.camera = {{ type = "camera", id = "Fake_1", {settings} }}
            node.spot.type = "centroid"
            node.table.type = "csv"
        """
        return self.peaks(self.write("p.toml", text.encode()), command="check")

    def test_check_plans_for_the_settings_without_making_them(self):
        # The camera would refuse to take this gain.
        settings = 'pixel_format = "Mono16", region = "0,0,16,8", features = "GainRaw=11 Width=24"'
        outcome = self.check(settings)
        self.assertEqual(outcome.status, 0, outcome.err)
        self.assertRegex(outcome.out, "8x24 uint16")

    def test_check_refuses_what_the_camera_does_not_have(self):
        for settings, word in [
            ('pixel_format = "Mono12"', "Mono12"),
            ('region = "0,0,5000,8"', "sensor"),
            ('features = "Nonsuch=1"', "Nonsuch"),
        ]:
            outcome = self.check(settings)
            self.assertEqual(outcome.status, 2)
            self.assertIn(word, outcome.err)

    def test_what_the_camera_cannot_do_is_refused(self):
        for flag, value, *words in [
            ("--pixel-format", "RGB8", "RGB8", "not monochrome", "--pixel-format"),
            ("--features", "PixelFormat=BayerRG8", "BayerRG8", "not monochrome"),
            ("--pixel-format", "Mono12", "refuses --pixel-format Mono12"),
            ("--region", "0,0,16", "X,Y,WIDTH,HEIGHT"),
            ("--region", "0,0,5000,8", "refuses --region 0,0,5000,8"),
            ("--exposure", "1us", "refuses this --exposure"),
            ("--rate", 5000, "give 0.1 to 1000"),
            ("--features", "Nonsuch=1", "--features", "Nonsuch"),
            ("--features", "GainRaw=11", "--features", "GainRaw"),
            ("--features", "GainRaw 3", "no value for", "NAME=VALUE"),
            ("--period", "1ms", "not a parameter of camera"),
        ]:
            self.assert_refused(self.film(flag, value, "--frames", 1), *words)
