"""bench/stages.py, run for too short a time for its figures to mean anything."""

import json

from support import Case
from test_documents import run_script


def bench(*arguments):
    return run_script("bench/stages.py", "--backend=cpu", "--seconds=0", *arguments)


class StageBenchmark(Case):
    def test_each_case_gets_a_verdict_and_each_stage_its_growth(self):
        figures = self.folder() / "figures.json"
        done = bench("^(add|select) ", f"--json={figures}")
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        rows = json.loads(figures.read_text())
        self.assertEqual([row["stage"] for row in rows[:6]], ["add", "select"] * 3)
        self.assertEqual(list(rows[0]["headrace_us"]), ["host", "file"])
        self.assertRegex(done.stdout, r"\nselect +large .*(holds|MISSES)")
        self.assertRegex(done.stdout, r"\nselect( +[\d.]+){3} +(holds|MISSES)")

    def test_a_case_that_the_time_limit_leaves_out_fails_it(self):
        done = bench("^add ", "--time-limit=1e-9")
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertIn("Of 3 cases, 0 are timed", done.stdout)
