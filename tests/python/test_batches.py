"""`Run.process`: many records in one call."""

from unittest import mock

import numpy as np
from support import WAIT_LIMIT, Case, chain
from test_runs import WAVE

import headrace

ODD = """
struct Odd {
  void run(auto team, In<i32> in, Out<i32> out) const {
    if (in[0] % 2 == 0) return out.skip();
    for (auto i : team.indices(in.size())) out[i] = in[i];
  }
};
"""


def counting(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


class OnEachBackend(Case):
    def test_each_record_gets_its_row_and_the_run_goes_on(self):
        for shape in (2000, 4), (5, 300, 500):
            run = self.start(chain(shape=shape[1:], amount=1, depth=2))
            for batch in counting(*shape), counting(*shape)[:1], counting(*shape)[:0]:
                results = run.process(batch)
                self.assertEqual((results.shape, results.dtype), (batch.shape, batch.dtype))
                self.assert_same(results, batch + 1)

    def test_any_layout_and_type_is_taken(self):
        run = self.start(chain())
        wide = counting(8, 8)
        same = np.broadcast_to(wide[1, :4], (3, 4))
        for batch in wide[::-2, 4:], wide[:, ::2], wide[:4].T, same, [[1, 2, 3, 4]]:
            self.assert_same(run.process(batch), batch)

    def test_results_of_varying_length_come_as_a_list(self):
        batch = np.random.default_rng(1).integers(0, 9, (7, 300))
        batch[[0, 3, 6]] = 0
        run = self.start(chain("peaks", shape=300))
        tables = run.process(batch)
        self.assertEqual(run.process(batch[:0]), [])
        for table, result in zip(tables, run.stream(batch), strict=True):
            self.assert_same(table, result.values)

    def test_a_filtered_record_has_no_row(self):
        run = self.start(chain("Odd", source=ODD, dtype="int32", shape=1, depth=2))
        self.assert_same(run.process(counting(101, 1)), counting(101, 1)[1::2])
        self.assertEqual(run.process(np.zeros((9, 1))).shape, (0, 1))

    def test_windows_may_outnumber_the_records(self):
        pipeline = headrace.Pipeline()
        pipeline.add("records", "input", dtype="float32", shape=100)
        pipeline.connect("records", pipeline.add("stage", "add", amount=0), window=4)
        pipeline.connect("stage", pipeline.add("results", "output"))
        self.assert_same(self.start(pipeline).process(counting(30, 100)), counting(750, 4))


class OnGpu(OnEachBackend):
    backend = "cuda"


class Mishaps(Case):
    def test_earlier_results_are_left_for_take(self):
        run = self.start(chain())
        for record in -counting(3, 4):
            run.writer().push(record)
        self.assert_same(run.process(counting(5, 4)), counting(5, 4))
        self.assert_same([run.reader().take(WAIT_LIMIT).values for _ in range(3)], -counting(3, 4))

    def test_an_interrupted_batch_does_not_reach_the_next(self):
        run = self.start(chain("peaks", shape=9))
        with (
            mock.patch("numpy.frombuffer", side_effect=KeyboardInterrupt),
            self.assertRaises(KeyboardInterrupt),
        ):
            run.process([WAVE] * 20)
        self.assertEqual([len(table) for table in run.process([[0] * 9, WAVE])], [0, 3])

    def test_doubtful_results_are_warned_of(self):
        run = self.start(chain("peaks", shape=9, max_peaks=1))
        with self.assertWarnsRegex(RuntimeWarning, "results: .* TRUNCATED") as caught:
            run.process([WAVE])
        self.assertEqual(caught.filename, __file__)

    def test_a_bad_batch_is_refused_and_a_closed_input_raises(self):
        run = self.start(chain(dtype="int16"))
        for batch, message in (
            (np.zeros(4), r"records: the batch has the shape \(4,\); give one of \(N, 4\)"),
            (np.full((2, 4), 0.5), "int16 cannot hold"),
        ):
            with self.subTest(message), self.refused(message):
                run.process(batch)
        run.writer().close()
        with self.assertRaisesRegex(headrace.Error, "records: is closed"):
            run.process(np.zeros((2, 4)))
