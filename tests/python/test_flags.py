"""Flags, last results, held inputs and records of many axes."""

import numpy as np
from support import WAIT_LIMIT, Case, chain

import headrace
from headrace import RecordFlag

ERROR = """\
struct Difference {
  static constexpr const char* inputs = "sensor|target";
  template <class Team>
  void run(Team team, In<float> sensor, In<float> target, Out<float> out) const {
    for (auto i : team.indices(sensor.size())) out[i] = sensor[i] - target[i];
  }
};
"""


class OnEachBackend(Case):
    def test_a_last_result_is_flagged_and_counted(self):
        pipeline = chain("average", dtype="uint16", shape=1, input_settings={"full_scale": 6})
        run = self.start(pipeline)
        for sample in 1, 2, 6:
            run.writer().push([sample])
        run.writer().close()
        result = run.reader().take(WAIT_LIMIT)
        self.assert_same(result.values, [3])
        self.assertEqual(result.flags, RecordFlag.PARTIAL | RecordFlag.SATURATED)
        counters = run.counters()
        self.assertEqual((counters.partial, counters.saturated), (1, 1))

    def test_a_file_of_one_record_is_held(self):
        path = self.folder() / "target.npy"
        np.save(path, np.array([100], "f4"))
        pipeline = headrace.Pipeline()
        pipeline.add("sensor", "input", dtype="float32", shape=1)
        pipeline.add("target", "file", path=path)
        pipeline.add("error", "Difference", source=ERROR)
        pipeline.connect("sensor", "error.sensor")
        pipeline.connect("target", "error.target", hold=True)
        pipeline.connect("error", pipeline.add("results", "output"))
        run = self.start(pipeline)
        while next(node.records for node in run.counters().nodes if node.name == "target") == 0:
            run.wait(0.001)
        for sample in range(3):
            run.writer().push([sample])
            self.assert_same(run.reader().take(WAIT_LIMIT).values, [sample - 100])

    def test_records_keep_three_or_four_axes(self):
        for shape in (2, 3, 4), (2, 1, 3, 4):
            run = self.start(chain(shape=shape))
            record = np.arange(24, dtype="f4").reshape(shape)
            run.writer().push(record)
            values = run.reader().take(WAIT_LIMIT).values
            np.testing.assert_array_equal(values, record, strict=True)
            with self.refused("shape"):
                run.writer().push(record.reshape(6, 4))


class OnGpu(OnEachBackend):
    backend = "cuda"
