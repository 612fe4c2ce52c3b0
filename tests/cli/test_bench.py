"""`headrace bench`, run for too short a time for its figures to mean anything."""

import importlib.util
import json
import os
import socket
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from support import BINARY, ROOT, WAIT_LIMIT, absence_of

RECORDS = 100
# 0.01 s at one record every 30 us.
PACED_RECORDS = 334
FILE_RECORDS = 67
NETWORKS = ["net-control", "net-deep", "net-readout", "net-recurrent", "net-conv"]


def bench(*arguments, records=RECORDS):
    return subprocess.run(
        [BINARY, "bench", "--records", str(records), "--seconds", "0.01", *arguments],
        capture_output=True,
        text=True,
        timeout=4 * WAIT_LIMIT,
    )


class Bench(unittest.TestCase):
    def test_json_accounts_for_every_record_of_every_workload(self):
        workloads = ["ping", "servo", "daq", "daq-full", "frame", "frame-1k", "ao", "chain", "file"]
        done = bench("--json", *workloads)
        # The benchmark checks each result itself, and prints no JSON after a wrong one.
        self.assertNotEqual(done.stdout, "", done.stderr)
        self.assertNotRegex(done.stderr, "Sanitizer|runtime error")
        report = json.loads(done.stdout)
        self.assertEqual(report["machine"]["backend"], "cpu" if absence_of("cuda") else "cuda")

        ours = {row["workload"]: row for row in report["results"] if row["variant"] == "headrace"}
        self.assertEqual(
            {workload: row["records"] for workload, row in ours.items()},
            dict.fromkeys(workloads, RECORDS) | {"daq": PACED_RECORDS, "file": FILE_RECORDS},
        )
        for row in report["results"]:
            with self.subTest(row=row):
                unpaced = row["workload"] in ("daq-full", "file")
                self.assertIn("gb_per_s" if unpaced else "p50_us", row)
                # Only the paced run may lose records, as many as the machine's speed decides.
                if row is not ours["daq"]:
                    self.assertEqual(row["lost"], 0)
        self.assertEqual(done.returncode, 1 if ours["daq"]["lost"] else 0, done.stderr)

    def test_spectra_and_atoms_run_in_every_variant(self):
        workloads = {"spectrum", "spectra-full", "atoms"}
        done = bench("--json", *workloads)
        self.assertEqual(done.returncode, 0, done.stderr)
        results = json.loads(done.stdout)["results"]
        self.assertEqual({row["workload"] for row in results}, workloads)
        self.assertEqual({row["lost"] for row in results}, {0})

    def test_the_engine_s_own_costs_are_measured_on_right_results(self):
        done = bench("--json", "exchange", "tap", "set")
        self.assertEqual(done.returncode, 0, done.stderr)
        rows = json.loads(done.stdout)["results"]
        ours = [row["workload"] for row in rows if row["variant"] == "headrace" and "p50_us" in row]
        self.assertEqual(ours, ["exchange", "tap", "set"])

    def test_rewiring_accounts_for_every_record(self):
        done = bench("--json", "rewire")
        self.assertNotEqual(done.stdout, "", done.stderr)
        first, longer = json.loads(done.stdout)["results"]
        self.assertEqual((first["records"], longer["records"]), (PACED_RECORDS, 1667))
        # The machine's speed decides how many changes fit in, and whether the pace is kept.
        self.assertIn(first["changes"], range(1, 201))
        self.assertIn(longer["changes"], range(1, 1001))
        self.assertEqual(done.returncode, 1 if first["lost"] + longer["lost"] else 0, done.stderr)

    def test_a_loop_s_soak_checks_every_command(self):
        done = bench("--json", "soak-loop", records=100_000)
        self.assertEqual(done.returncode, 0, done.stderr)
        (soak,) = json.loads(done.stdout)["results"]
        self.assertEqual((soak["records"], soak["lost"]), (100_000, 0))

    def test_packets_are_timed_beside_a_bare_loop(self):
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
            if probe.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) < 1 << 20:
                self.skipTest("optional: net.core.rmem_max is too small for a record")
        rows = json.loads(bench("--json", "udp", "--backend", "cpu").stdout)["results"]
        self.assertEqual(
            [(row["variant"], row["records"], "gb_per_s" in row) for row in rows],
            [("headrace", RECORDS, True), ("recvmmsg", RECORDS, True)],
        )

    def test_a_soak_and_stops_account_for_every_record(self):
        done = bench("--json", "soak", "stop")
        self.assertNotEqual(done.stdout, "", done.stderr)
        soak, *stops = json.loads(done.stdout)["results"]
        self.assertEqual(soak["records"], PACED_RECORDS)
        self.assertLessEqual({"memory_mb", "changes", "max_us"}, set(soak))
        self.assertEqual([row["variant"] for row in stops], ["headrace", "abort", "unread"])

    def test_the_sweep_runs_every_variant_at_every_point(self):
        done = bench("--json", "sweep")
        self.assertEqual(done.returncode, 0, done.stderr)
        report = json.loads(done.stdout)
        # Only a build that had nvcc names the card, and has its baselines.
        on_card = ["floor", "launch", "graph"] if report["machine"]["card"] else []
        self.assertEqual(
            [(row["workload"], row["variant"]) for row in report["results"]],
            [
                (f"sweep-{point}", variant)
                for point in ("centre", "small", "large", "sparse", "dense")
                for variant in ("headrace", *on_card, "cpu")
            ],
        )
        for row in report["results"]:
            self.assertEqual((row["records"], row["lost"]), (RECORDS, 0), row)
            self.assertLessEqual({"p50_us", "p99_us", "p999_us", "max_us"}, set(row))

    def test_each_network_is_timed_on_right_results(self):
        # Past the laps for which the recurrent one's answers are worked out.
        done = bench("--json", "networks", records=300)
        self.assertEqual(done.returncode, 0, done.stderr)
        report = json.loads(done.stdout)
        baselines = ["floor", "graph"] if report["machine"]["card"] else []
        on_host = [] if absence_of("cuda") else ["cpu"]
        self.assertEqual(
            [(row["workload"], row["variant"], row["records"]) for row in report["results"]],
            [(name, way, 300) for name in NETWORKS for way in ("headrace", *baselines, *on_host)],
        )

    def test_a_saved_network_can_be_timed_as_any_model(self):
        with tempfile.TemporaryDirectory() as folder:
            flags = "--json", "--backend", "cpu", "--save", f"{folder}/new"
            self.assertEqual(bench("net-recurrent", *flags).returncode, 0)
            model = f"{folder}/new/net-recurrent.onnx"
            done = bench("net", "--model", model, "--state", "h=h_out,c=c_out", *flags)
            self.assertEqual(done.returncode, 0, done.stderr)
            self.assertEqual(json.loads(done.stdout)["machine"]["backend"], "cpu")
            sizes = [Path(folder, f"new/net.{end}.f64").stat().st_size for end in ("in0", "out0")]
            self.assertEqual(sizes, [67 * 128 * 8, 67 * 8])

    def test_flags_that_do_not_fit_the_workloads_are_refused(self):
        for arguments, words in [
            (["net"], "needs a --model"),
            (["ping", "--model", "a.onnx"], "for the workload net"),
            (["ping", "--backend", "cpu"], "not for ping"),
            (["--variants", "grahp", "ping"], 'no variant "grahp"'),
        ]:
            with self.subTest(arguments):
                done = bench("--json", *arguments)
                self.assertEqual((done.returncode, done.stdout), (2, ""))
                self.assertIn(words, done.stderr)

    def test_links_are_timed_beside_bare_ucx(self):
        program = BINARY.with_name("bench_links")
        if not program.exists():
            self.skipTest("this build has no UCX")
        with tempfile.TemporaryDirectory() as folder:
            done = subprocess.run(
                [program, "--records", "16", "--json"],
                env=os.environ | {"HEADRACE_KEY_FILE": f"{folder}/key"},
                capture_output=True,
                timeout=4 * WAIT_LIMIT,
            )
        self.assertEqual(done.returncode, 0, done.stderr)
        rows = {
            (row["workload"], row["variant"]): row for row in json.loads(done.stdout)["results"]
        }
        for link in "sm", "tcp":
            for variant in "headrace", "ucx":
                self.assertEqual(rows[f"{link}-240000", variant]["records"], 16)
            self.assertIn("p50_us", rows[f"{link}-256", "trip"])
            self.assertIn("gb_per_s", rows[f"{link}-shared", "workers-4"])

    def test_an_unknown_workload_is_refused_with_the_known_ones(self):
        done = bench("pong")
        self.assertEqual((done.returncode, done.stdout), (2, ""))
        self.assertIn("ping, servo, daq, daq-full", done.stderr)


@unittest.skipUnless(importlib.util.find_spec("matplotlib"), "matplotlib is not installed")
class Plot(unittest.TestCase):
    def plot(self, *rows):
        times = {"p50_us": 2, "p99_us": 4, "p999_us": 16, "max_us": 150}
        results = [{"workload": name, "variant": variant, **times} for name, variant in rows]
        with tempfile.TemporaryDirectory() as folder:
            report, picture = Path(folder, "bench.json"), Path(folder, "latency.svg")
            machine = {"card": "a card", "commit": "abc"}
            report.write_text(json.dumps({"machine": machine, "results": results}))
            done = subprocess.run(
                [sys.executable, ROOT / "bench/plot_latency.py", report, picture],
                capture_output=True,
                text=True,
                timeout=WAIT_LIMIT,
            )
            return done, picture.read_text() if picture.exists() else None

    def test_workloads_with_a_baseline_are_drawn_the_same_each_time(self):
        rows = ("ping", "headrace"), ("ping", "graph"), ("ping", "cpu"), ("soak", "headrace")
        done, picture = self.plot(*rows)
        self.assertEqual(done.returncode, 0, done.stderr)
        drawn = [word for word in ("ping", "graph", "cpu", "soak") if f">{word}<" in picture]
        self.assertEqual(drawn, ["ping", "graph"])
        self.assertEqual(self.plot(*rows)[1], picture)

    def test_a_report_without_baselines_is_refused(self):
        done, picture = self.plot(("daq", "headrace"), ("daq", "cpu"))
        self.assertEqual((done.returncode, picture), (2, None))
        self.assertIn("measure on a GPU", done.stderr)
