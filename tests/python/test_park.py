"""A sink's `park`: the last command, however a run ends."""

import numpy as np
from support import WAIT_LIMIT, Case

import headrace
from headrace import RecordFlag

PICKY = """
struct Picky {
  float map(float x, Context context) const {
    if (x < 0) context.fail("a negative sample");
    return x;
  }
};
"""


def loop(stage="add", sink="output", park=(7, 8), **settings):
    pipeline = headrace.Pipeline()
    pipeline.connect(
        pipeline.add("sensor", "input", dtype="float32", shape=2),
        pipeline.add("stage", stage, **settings),
        pipeline.add("mirror", sink, park=park),
    )
    return pipeline


class Parking(Case):
    def assert_parks(self, run, commands):
        reader = run.reader("mirror")
        for number, command in enumerate([*commands, [7, 8]]):
            result = reader.take(WAIT_LIMIT)
            self.assertEqual((result.sequence, result.values.tolist()), (number, command))
            self.assertEqual(result.flags, RecordFlag.PARKED if number == len(commands) else 0)

    def test_it_follows_the_last_command_of_a_stream_and_counts_as_no_record(self):
        run = self.start(loop(amount=1))
        run.writer().push([1, 2])
        run.writer().close()
        self.assert_parks(run, [[2, 3]])
        self.assertEqual(list(run.reader()), [])
        run.stop()
        counters = run.counters()
        self.assertEqual((counters.records, counters.answered, counters.values), (1, 1, 2))

    def test_it_comes_at_a_stop_with_no_record(self):
        run = self.start(loop())
        run.stop()
        self.assert_parks(run, [])

    def test_it_comes_when_the_source_falls_silent(self):
        run = headrace.Run(loop(amount=0), backend=self.backend, idle_timeout=1)
        run.writer().push([1, 2])
        self.assert_parks(run, [[1, 2]])
        with self.assertRaisesRegex(headrace.Error, "sensor"):
            run.stop()

    def test_it_follows_the_commands_before_a_stage_s_failure(self):
        header = self.folder() / "picky.hpp"
        header.write_text(PICKY)
        run = headrace.Run(loop("Picky", header=header), backend=self.backend)
        for record in [1, 2], [3, 4], [5, -6]:
            run.writer().push(record)
        self.assert_parks(run, [[1, 2], [3, 4]])
        with self.assertRaisesRegex(headrace.Error, "a negative sample"):
            run.reader().take(WAIT_LIMIT)
        with self.assertRaisesRegex(headrace.Error, "a negative sample"):
            run.stop()

    def test_what_is_no_command_is_refused(self):
        for pattern, pipeline in (
            ("has 3 numbers, but a command has 2", loop(park=[1, 2, 3])),
            ("nan", loop(park=np.nan)),
            ("fixed count of numbers", loop("select", where="x > 0")),
            ("0.5", loop("convert", park=0.5, to="int16")),
        ):
            with self.refused(f"mirror: `park`.*{pattern}"):
                self.start(pipeline)


class Telemetry(Case):
    def test_a_loop_s_errors_are_recorded_beside_it_and_replay_through_other_gains(self):
        errors = np.random.default_rng(1).normal(size=(500, 2)).astype("f4")
        path = self.folder() / "errors.hrec"
        live = loop("pid", ki=0.5)
        live.connect("sensor", live.add("log", "recording", path=path), policy="drop", depth=512)
        with headrace.Run(live, backend=self.backend) as run:
            commands = run.process(errors)
        np.testing.assert_allclose(commands, -0.5 * errors.cumsum(0, "f8"), atol=1e-5)

        replay = headrace.Pipeline()
        replay.connect(
            replay.add("log", "file", path=path),
            replay.add("control", "pid", kp=2),
            replay.add("mirror", "output"),
        )
        self.assert_same([result.values for result in self.start(replay).reader()], -2 * errors)


class ParkingOnGpu(Parking, Telemetry):
    backend = "cuda"
