"""The runner, in a pack whose tests are shell commands."""

import json
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import archives

HERE = Path(__file__).resolve().parent
PASS = "echo '[       OK ] it'"


def skip(reason):
    return f"printf 'a_test.cpp:7: Skipped\\n{reason}\\n[  SKIPPED ] it\\n'"


@unittest.skipUnless(shutil.which("zstd"), "there is no zstd")
class Runner(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name in "run.py", "pool.py", "archives.py":
            shutil.copy(HERE / name, self.folder)
        for name in "stamp", "packed.kernel":
            (self.folder / name).write_text("1")
        (self.folder / "kernels.txt").write_text("packed.kernel\n")
        archives.write(self.folder / "files.tar.zst", self.folder, [])
        archives.write(self.folder / "kernels.tar.zst", self.folder, ["packed.kernel"])

    def run_tests(self, scripts, *flags, backends=None):
        tests = [
            {
                "name": name,
                "command": ["sh", "-c", script],
                "folder": "@ROOT@",
                "environment": {},
                "backend": (backends or {}).get(name, ""),
            }
            for name, script in scripts.items()
        ]
        (self.folder / "tests.json").write_text(json.dumps(tests))
        return subprocess.run(
            [sys.executable, "-B", "run.py", "--folder", "work", "--together", "1", *flags],
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=60,
        )

    def assert_ends(self, done, status, counts):
        self.assertRegex(done.stdout, rf"\n{counts} in \d+ s\n\Z", done.stderr)
        self.assertEqual(done.returncode, status)

    def test_gpu_tests_are_chosen_by_name_or_back_end_and_then_by_the_flags(self):
        on_gpu = ["A.a/cuda", "A.a/opencl_launch", "SharedCard.full", "B.test", "C.test"]
        names = [*on_gpu, "A.gpu_memory/cpu", "Plans.fuse", "p.MockDriver.gpu", "D.test"]
        backends = {"B.test": "cuda", "C.test": "auto", "D.test": "cpu"}
        for flags, chosen in [
            ([], on_gpu),
            (["--all"], names),
            ([r"^A\.", "^B", "-x", "opencl"], ["A.a/cuda", "B.test"]),
            (["--part", "1/2"], on_gpu[::2]),
            (["--part", "2/2"], on_gpu[1::2]),
        ]:
            done = self.run_tests(dict.fromkeys(names, PASS), "--list", *flags, backends=backends)
            self.assertEqual(done.stdout.split(), chosen)
        self.assertEqual(self.run_tests({"A.a/cuda": PASS}, "misspelt").returncode, 1)

    def test_a_skip_fails_unless_the_test_is_optional(self):
        scripts = {"a/cuda": PASS, "b/cuda": skip("optional: it needs two GPUs")}
        self.assert_ends(self.run_tests(scripts), 0, "1 passed, 0 failed, 1 skipped")
        scripts |= {
            "c/cuda": skip("there is no driver"),
            "d/cuda": "echo \"test_it ... skipped 'cannot use CUDA'\"; echo Ran 1 test",
            "e/cuda": "echo '[  PASSED  ] 0 tests.'",
        }
        done = self.run_tests(scripts)
        self.assert_ends(done, 1, "1 passed, 3 failed, 1 skipped")
        self.assertIn("FAILED c/cuda: it skipped: there is no driver", done.stdout)

    def test_neighbours_share_a_process_and_one_that_fails_there_runs_again(self):
        together = "echo '[       OK ] A.a/cuda (3 ms)'; echo '[  FAILED  ] A.b/cuda'; exit 1"
        scripts = {
            "p.A.a/cuda": f'echo "$0" >>calls; {together}',
            "p.A.b/cuda": "echo alone >>calls; exit 1",
        }
        done = self.run_tests(scripts, "--together", "2")
        self.assert_ends(done, 1, "1 passed, 1 failed, 0 skipped")
        self.assertIn("SHARED PROCESS of p.A.a/cuda: exit status 1\n", done.stdout)
        self.assertIn("[  FAILED  ] A.b/cuda", done.stdout)
        calls = (self.folder / "work/root/calls").read_text()
        self.assertEqual(calls.split(), ["--gtest_filter=A.a/cuda:A.b/cuda", "alone"])

    def test_a_process_that_fails_at_its_exit_passes_no_test(self):
        script = "echo '[       OK ] a/cuda (3 ms)'; echo '[       OK ] b/cuda (3 ms)'; exit 1"
        done = self.run_tests({"p.a/cuda": script, "p.b/cuda": script}, "--together", "2")
        self.assert_ends(done, 1, "0 passed, 2 failed, 0 skipped")

    def test_a_failure_s_output_is_printed_and_logged(self):
        done = self.run_tests({"a/cuda": f"{PASS}; echo 2 is not 3; exit 1"}, "--log", "log")
        self.assert_ends(done, 1, "0 passed, 1 failed, 0 skipped")
        for text in done.stdout, (self.folder / "log").read_text():
            self.assertIn("2 is not 3", text)

    def test_a_test_that_hangs_fails_at_its_deadline(self):
        done = self.run_tests({"a/cuda": "echo begun; sleep 100"}, "--deadline", "0.3")
        self.assert_ends(done, 1, "0 passed, 1 failed, 0 skipped")
        self.assertIn("deadline of 0.3 s", done.stdout)

    def test_the_time_limit_leaves_the_rest_unfinished(self):
        done = self.run_tests({"a/cuda": "sleep 100", "b/cuda": PASS}, "-j1", "--time-limit", "1")
        self.assert_ends(done, 1, "0 passed, 0 failed, 0 skipped, 2 unfinished")

    def test_a_test_that_fills_the_card_runs_alone(self):
        alone = f"test -e one && test -e other && mkdir card && sleep 0.1 && rmdir card && {PASS}"
        scripts = {
            "p.SharedCards.a": alone,
            "p.RandomStops.b/cuda": alone,
            "one/cuda": f"touch one; until test -e other; do sleep 0.01; done; {PASS}",
            "other/cuda": f"sleep 0.1; touch other; {PASS}",
        }
        self.assert_ends(self.run_tests(scripts, "-j4"), 0, "4 passed, 0 failed, 0 skipped")

    def test_only_the_kernels_compiled_here_are_saved_and_they_unpack_as_private(self):
        script = f'cd "$HEADRACE_CACHE_DIR" && cp packed.kernel new.kernel && {PASS}'
        done = self.run_tests({"a/cuda": script}, "--save-kernels", "saved")
        self.assert_ends(done, 0, "1 passed, 0 failed, 0 skipped")
        cache = self.folder / "cache"
        archives.unpack(self.folder / "saved", cache)
        self.assertEqual(archives.files_in(cache), ["new.kernel"])
        for path in cache, cache / "new.kernel":
            self.assertEqual(path.stat().st_mode & 0o077, 0)
