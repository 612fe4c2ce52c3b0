"""Pipelines that are built in code or read from files, and what the package describes."""

import contextlib
import os
import sys
from unittest import mock

import numpy as np
from support import ROOT, WAIT_LIMIT, Case, chain

import headrace
from headrace import _nvrtc

JOB = """
connect = ["card -> find", { from = "find", to = "results", depth = 64 }]

[run]
backend = "cpu"

[node.card]
type = "file"
path = "pulses.npy"

[node.find]
type = "peaks"
height = [200, inf]
ranges = [[0, 31], [32, 63]]

[node.results]
type = "output"
"""
PULSES = np.load(ROOT / "examples/pulses.npy")


class InCode(Case):
    def test_an_array_is_a_setting(self):
        matrix = np.arange(12, dtype=">i4").reshape(4, 3).T
        for setting in matrix, matrix.tolist(), matrix[:, :2]:
            columns = np.shape(setting)[1]
            run = self.start(chain("matvec", shape=columns, matrix=setting))
            (result,) = run.stream([np.ones(columns)])
            self.assert_same(result.values, np.sum(setting, axis=1))

    def test_times_are_in_seconds_and_paths_may_be_any(self):
        path = self.folder() / os.fsdecode(b"not \xff UTF-8.npy")
        pipeline = headrace.Pipeline()
        card = pipeline.add("card", "file", path=ROOT / "examples/pulses.npy", period=1e-4)
        pipeline.connect(card, pipeline.add("copy", "npy", path=path))
        with headrace.Run(pipeline, backend="cpu", lease=float("inf"), deadline=0.5) as run:
            self.assertTrue(run.wait(WAIT_LIMIT))
        self.assert_same(np.load(path), PULSES)
        with self.refused("`lease`.*too short"):
            headrace.Run(pipeline, lease=50e-6)

    def test_ports_and_connection_options_reach_the_plan(self):
        pipeline = headrace.Pipeline()
        pipeline.add("card", "input", dtype="float32", shape=4)
        pipeline.add("cut", "output")
        pipeline.add("tap", "output")
        pipeline.connect("card.out", "cut.in", window=3, overlap=1)
        pipeline.connect("card", "tap", policy="latest")
        run = self.start(pipeline)
        run.writer().push([0, 1, 2, 3])
        run.writer().push([4, 5, 6, 7])
        run.writer().close()
        windows = [result.values for result in run.reader("cut")]
        self.assert_same(windows, [[0, 1, 2], [2, 3, 4], [4, 5, 6]])
        self.assert_same(list(run.reader("tap"))[-1].values, [4, 5, 6, 7])
        with self.refused("2 nodes of type output; name one of cut, tap"):
            run.reader()
        with self.refused("one input and one output"):
            run.stream([])

    def test_an_error_has_its_node_and_setting(self):
        with self.assertRaises(headrace.InputError) as raised:
            chain("peaks", distance=0).check()
        self.assertEqual((raised.exception.node, raised.exception.setting), ("stage", "distance"))

    def test_check_describes_the_plan(self):
        self.assertRegex(chain().check(backend="cpu"), "(?s)back end: cpu.*records -> stage")
        self.assertIn("digraph", chain().check(format="dot", backend="cpu"))

    def test_mistakes_are_refused_with_their_cure(self):
        pipeline = chain()
        endless = []
        endless.append(endless)
        for call, message in (
            (lambda: pipeline.add("find", "peeks"), "did you mean peaks"),
            (lambda: pipeline.add("stage", "add"), "name is taken"),
            (lambda: pipeline.add("more", "add", amount={1}), "more: `amount` cannot be a set"),
            (lambda: pipeline.add("more", "add", amount=endless), "nested"),
            (lambda: pipeline.add("more", "fir", taps=np.ones((2, 2, 2))), "3 dimensions"),
            (lambda: pipeline.add("more", "npy", path="a\0b"), "null"),
            (lambda: pipeline.connect("records"), "two nodes"),
            (lambda: pipeline.connect("records", "stage", "result"), "did you mean results"),
            (lambda: pipeline.connect("records", "stage", depth=-1), "`depth`"),
            (lambda: pipeline.connect("records", "stage", policy="newest"), "`policy`"),
            (lambda: headrace.Run(pipeline, bakend="cpu"), "did you mean backend"),
            (lambda: self.start(chain(amont=1)), "did you mean amount"),
            (
                lambda: self.start(chain(input_settings={"buffers": "host"})).writer(),
                "leave the setting",
            ),
        ):
            with self.subTest(message), self.refused(message):
                call()
        self.assertEqual(len(list(self.start(pipeline).stream([np.zeros(4)]))), 1)


class FromFiles(Case):
    def job(self, content):
        folder = self.folder()
        np.save(folder / "pulses.npy", PULSES)
        (folder / "job.toml").write_bytes(content.encode() if type(content) is str else content)
        return folder / "job.toml"

    def test_a_file_s_paths_start_from_its_folder(self):
        expected = headrace.find_peaks(PULSES, height=200, ranges=[(0, 31), (32, 63)])
        for content in JOB, "\ufeff" + JOB.replace("\n", "\r\n"):
            with contextlib.chdir(self.job(content).parent):
                pipeline = headrace.load_pipeline("job.toml")
            with headrace.Run(pipeline) as run:
                self.assertEqual(run.backend, "cpu")
                indices = np.concatenate([result.values["index"] for result in run.reader()])
            self.assert_same(indices, expected["index"])

    def test_a_run_s_options_override_the_file_s(self):
        pipeline = headrace.load_pipeline(self.job(JOB.replace('"cpu"', '"cuda"')))
        self.assertEqual(self.start(pipeline).backend, "cpu")

    def test_a_bad_file_is_refused_by_name(self):
        for content, message in (
            (JOB.replace('"peaks"', "peaks"), "is not valid TOML.*line 12"),
            (JOB.replace("height", "heigth"), "find: .*did you mean height"),
            (JOB.replace("[200, inf]", "2026-01-01"), ".*`height` cannot be a date"),
            (JOB.replace("[node.card]", "[nodes.card]"), ".*did you mean node"),
            (JOB.encode("utf-16"), "1: is not UTF-8"),
            ("", "has no node"),
            ("a = " + "[" * 5000, "is not valid TOML"),
            ("#" * 2**20 + JOB, "is past the limit"),
        ):
            with self.subTest(message), self.refused(r"job\.toml: ?" + message):
                headrace.Run(headrace.load_pipeline(self.job(content)))
        with self.refused("missing.toml: cannot be read"):
            headrace.load_pipeline(self.folder() / "missing.toml")


class Package(Case):
    def test_node_types_describes_each_setting(self):
        self.assertRegex(headrace.node_types()["peaks"], r"\n  height = MIN\[:MAX\]  .*live\)")

    def test_windows_that_are_found_suit_the_slopes_stage(self):
        profile = np.exp(-0.5 * (np.arange(64) % 16 - 7.5) ** 2 / 4)
        frame = np.outer(profile, profile).astype(np.float32)
        windows = headrace.find_windows(frame, size=12)
        self.assertEqual(windows.shape, (16, 4))
        run = self.start(chain("slopes", shape=frame.shape, windows=windows))
        (result,) = run.stream([frame])
        np.testing.assert_allclose(result.values, 0, atol=0.02)

    def test_nvidia_s_wheels_follow_the_user_s_own_folders(self):
        site = self.folder()
        for name in "cu13/lib/libnvrtc.so.13", "cuda_nvrtc/lib/libnvrtc.so.12":
            (site / "nvidia" / name).parent.mkdir(parents=True)
            (site / "nvidia" / name).touch()
        self.enterContext(mock.patch.dict(os.environ, HEADRACE_NVRTC_PATH="/own"))
        with mock.patch.object(sys, "path", ["", str(site), str(site / "none")]):
            _nvrtc.announce_wheels()
            _nvrtc.announce_wheels()
        self.assertEqual(
            os.environ["HEADRACE_NVRTC_PATH"],
            f"/own:{site}/nvidia/cu13/lib:{site}/nvidia/cuda_nvrtc/lib",
        )
