"""A run's counters and report, and a named run from another process."""

import os
import time
from html.parser import HTMLParser
from unittest import mock

import numpy as np
from support import WAIT_LIMIT, Case, chain, run_python

import headrace

WAVE = [0, 90, 800, 70, 150, 0, 400, 20, 0]


def tags_of(page):
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    return tags


class Counters(Case):
    def test_every_record_is_accounted_for_and_times_are_in_seconds(self):
        run = self.start(chain("peaks", shape=9), deadline=WAIT_LIMIT)
        run.writer().count_lost()
        run.writer().push(WAVE, timestamp=time.monotonic() - 1)
        run.writer().push(WAVE, timestamp=time.monotonic() - 1)
        run.writer().close()
        list(run.reader())
        run.stop()
        counters = run.counters()
        self.assertEqual((counters.records, counters.answered, counters.lost), (3, 2, 1))
        self.assertEqual((counters.values, counters.late, counters.connections), (6, 0, []))
        self.assertTrue(0.98 < counters.latency.p50 < WAIT_LIMIT)
        self.assertTrue(0 < counters.elapsed < WAIT_LIMIT)
        nodes = [(node.name, node.type, node.records) for node in counters.nodes]
        self.assertEqual(nodes[1:], [("stage", "peaks", 2), ("results", "output", 2)])
        self.assertEqual(counters.nodes[2].latency, counters.latency)

    def test_a_connection_counts_what_it_leaves_over(self):
        pipeline = headrace.Pipeline()
        pipeline.add("card", "input", dtype="int32", shape=9)
        pipeline.connect("card", pipeline.add("cut", "output"), window=4)
        run = self.start(pipeline)
        list(run.stream([WAVE]))
        run.stop()
        self.assertEqual(
            run.counters().connections,
            [headrace.ConnectionCounters(name="card -> cut", dropped=0, leftover=1)],
        )

    def test_leaving_the_block_warns_of_records_that_never_reached_their_sink(self):
        names = str(self.folder() / "names")
        self.enterContext(mock.patch.dict(os.environ, HEADRACE_SHM_DIR=names))
        pipeline = headrace.Pipeline()
        pipeline.add("card", "input", dtype="int32", shape=9)
        pipeline.connect("card", pipeline.add("unread", "shm_sink", name="unread"))
        with (
            self.assertWarnsRegex(RuntimeWarning, "records unanswered"),
            headrace.Run(pipeline, backend="cpu", log=[].append) as run,
        ):
            for _ in range(3):
                run.writer().push(np.zeros(9))


class Reports(Case):
    def test_a_file_and_a_notebook_get_the_same_page(self):
        run = self.start(chain("peaks", shape=9, height=200), report=True)
        list(run.stream([WAVE]))
        report = run.report()
        path = self.folder() / "report.html"
        report.save(path)
        ((tag, attributes),) = tags_of(report._repr_html_())
        self.assertEqual((tag, attributes["sandbox"]), ("iframe", ""))
        self.assertEqual(attributes["srcdoc"], path.read_text(encoding="utf-8"))

        plain = self.start(chain("peaks", shape=9, height=200))
        list(plain.stream([WAVE]))
        self.assertGreater(report.html.count("<svg"), plain.report().html.count("<svg"))


class NamedRuns(Case):
    def setUp(self):
        super().setUp()
        names = str(self.folder() / "names")
        self.enterContext(mock.patch.dict(os.environ, HEADRACE_SHM_DIR=names))

    def test_another_process_reads_the_counters_and_sets_a_parameter(self):
        run = self.start(chain("peaks", shape=9, height=500), name="daq")
        run.writer().push(WAVE)
        self.assert_same(run.reader().take(WAIT_LIMIT).values["index"], [2])
        done = run_python("""
            import headrace
            (name,) = headrace.run_names()
            run = headrace.RemoteRun(name)
            version = run.set("stage", height=(100, 500))
            print(name, run.counters().records, version, run.description)
        """)
        self.assertEqual(done.stdout, f"daq 1 1 {run.description}\n", done.stderr)
        (result,) = run.stream([WAVE])
        self.assert_same(result.values["index"], [4, 6])

    def test_a_bad_setting_and_a_run_that_has_gone_are_refused(self):
        run = self.start(chain(), name="daq")
        remote = headrace.RemoteRun("daq")
        with self.refused("did you mean amount"):
            remote.set("stage", amont=1)
        run.stop()
        for call in remote.counters, lambda: headrace.RemoteRun("daq"):
            with self.refused("no run .* is named daq"):
                call()
