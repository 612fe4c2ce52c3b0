"""Side branches, held inputs and last results, in one process and across two."""

import os
import re

import numpy as np
from processes import ProcessCase
from shm_support import ShmCase
from support import OnGpu, npy_bytes, read_until, wait_until

ERROR = """\
struct Error {
  static constexpr const char* inputs = "sensor|target";
  template <class Team>
  void run(Team team, In<i16> sensor, In<i16> target, Out<float> out) const {
    for (auto i : team.indices(sensor.size())) out[i] = sensor[i] - target[i];
  }
};
"""
ONE = np.ones(1, "<i2").tobytes()
SENSOR = 'type = "file", path = "-", dtype = "int16", shape = 1'


def tapped(tap, policy="drop", sensor=SENSOR, mirror='type = "csv"'):
    """A loop that integrates its sensor, and a branch that takes the commands too."""
    return f"""\
connect = [
  "sensor -> control -> mirror",
  {{ from = "control", to = "tap", policy = "{policy}" }},
]
[node]
sensor = {{ {sensor} }}
control = {{ type = "integrator", gain = -1 }}
mirror = {{ {mirror} }}
tap = {{ {tap} }}
"""


def holding():
    return f"""\
connect = [
  "sensor -> error.sensor",
  {{ from = "target", to = "error.target", hold = true }},
  "error -> table",
]
[node]
sensor = {{ {SENSOR} }}
target = {{ type = "file", path = "target.npy" }}
error = {{ type = "Error", header = "error.hpp" }}
table = {{ type = "csv" }}
"""


class Steps:
    """For a case whose run reads SENSOR."""

    def feed_until(self, process, descriptor, text):
        """Sends a record at a time, until the stream `descriptor` has this text."""
        os.set_blocking(descriptor, False)
        seen = bytearray()

        def has_come():
            process.stdin.write(ONE)
            try:
                seen.extend(os.read(descriptor, 65536))
            except BlockingIOError:
                return False
            return text in seen

        wait_until(has_come)
        os.set_blocking(descriptor, True)
        return bytes(seen)

    def assert_loop_went_on(self, outcome):
        """Each record that the summary counts has moved the command."""
        records = int(re.search(r"(?m)^(\d+) records, .* 0 lost$", outcome.err)[1])
        self.assertGreater(records, 50)
        self.assertEqual([row["value"] for row in outcome.rows], list(range(1, records + 1)))

    def prepare_target(self):
        self.write("error.hpp", ERROR.encode())
        self.write("target.npy", npy_bytes(np.array([100], "<i2")))

    def assert_holds_the_target(self, process):
        # Records that come before the target are filtered out.
        seen = self.feed_until(process, process.stdout.fileno(), b",-99,")
        outcome = self.finish(process, np.array([7, 8], "<i2").tobytes(), seen)
        self.assertEqual(outcome.status, 0, outcome.err)
        self.assertEqual([row["value"] for row in outcome.rows][-3:], [-99, -93, -92])


class Branches(Steps, ShmCase):
    def fifo(self):
        """Returns its reading end."""
        os.mkfifo(self.folder / "pipe")
        return os.fdopen(os.open(self.folder / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb", 0)

    def test_a_display_that_closes_its_pipe_ends_only_its_branch(self):
        with self.fifo() as display:
            process = self.start_file(tapped('type = "csv", path = "pipe"'))
            read_until(process.stdout.fileno(), lambda text: b"\n" in text)
            wait_until(display.read)
        said = self.feed_until(process, process.stderr.fileno(), b"tap: ")
        outcome = self.finish(process, ONE * 50, b"record,index,value,flags\n")
        self.assert_ends_in_error(outcome, 1, "tap: ")
        self.assertIn(b"pipe", said)
        self.assert_loop_went_on(outcome)

    def test_a_recorder_that_fills_the_disk_ends_only_its_branch(self):
        process = self.start_file(tapped('type = "recording", path = "/dev/full"'))
        self.feed_until(process, process.stderr.fileno(), b"tap: ")
        outcome = self.finish(process, ONE * 50)
        self.assert_ends_in_error(outcome, 1, "tap: ", "No space left")
        self.assert_loop_went_on(outcome)

    def start_tapped(self, tap, policy):
        """On more records than a pipe and the rings hold."""
        self.save(np.ones((300, 2000), "<i2"))
        mirror = 'type = "npy", path = "out.npy"'
        return self.start_file(tapped(tap, policy, 'type = "file", path = "in.npy"', mirror))

    def assert_ends_with_drops(self, process):
        outcome = self.finish(process)
        self.assertEqual(outcome.status, 0, outcome.err)
        self.assertRegex(outcome.err, r"(?m)^300 records, .* 0 lost$")
        self.assertEqual(np.load(self.folder / "out.npy")[-1, 0], 300)
        return int(re.search(r"control -> tap: (\d+) records dropped", outcome.err)[1])

    def test_the_run_ends_although_shared_memory_has_no_consumer(self):
        for policy in "drop", "latest":
            process = self.start_tapped('type = "shm_sink", name = "y", depth = 4', policy)
            self.assertEqual(self.assert_ends_with_drops(process), 300)

    def test_the_run_ends_although_a_consumer_has_stalled(self):
        for policy in "drop", "latest":
            process = self.start_file(tapped('type = "shm_sink", name = "y", depth = 4', policy))
            consumer = self.consumer()
            process.stdin.write(ONE)
            consumer.take()
            outcome = self.finish(process, ONE * 99)
            self.assertEqual(outcome.status, 0, outcome.err)
            self.assert_loop_went_on(outcome)
            self.assertIn("control -> tap: 99 records dropped", outcome.err)

    def test_the_run_ends_although_nothing_reads_a_pipe(self):
        with self.fifo():
            for policy in "drop", "latest":
                process = self.start_tapped('type = "csv", path = "pipe"', policy)
                self.assertGreater(self.assert_ends_with_drops(process), 250)

    def test_the_run_ends_although_nothing_opens_a_pipe(self):
        os.mkfifo(self.folder / "pipe")
        process = self.start_tapped('type = "csv", path = "pipe"', "drop")
        self.assertEqual(self.assert_ends_with_drops(process), 300)

    def test_a_display_can_open_its_pipe_after_the_start(self):
        os.mkfifo(self.folder / "pipe")
        process = self.start_file(tapped('type = "csv", path = "pipe"'))
        self.feed_until(process, process.stdout.fileno(), b"\n0,0,1,0\n")
        with (self.folder / "pipe").open("rb") as display:
            seen = read_until(display.fileno(), lambda text: text.count(b"\n") > 1)
            self.assertRegex(seen, rb"\Arecord,index,value,flags\n0,0,1,0\n")
            self.assertEqual(self.finish(process).status, 0)

    def test_a_file_of_one_record_is_held_after_its_end(self):
        self.prepare_target()
        self.assert_holds_the_target(self.start_file(holding()))


class BranchesOnGpu(OnGpu, Branches):
    pass


class AcrossProcesses(Steps, ProcessCase):
    def start_two(self, text, *far):
        """The nodes `far` run in the process `left`, and the others in `front`."""

        def placed(node):
            return f'{node[1]} = {{ process = "{"left" if node[1] in far else "front"}", type'

        text = re.sub(r"(?m)^(\w+) = \{ type", placed, text)
        for name in "front", "left":
            text += f'[process.{name}]\naddress = "127.0.0.1:{self.ports[name]}"\n'
        self.write("p.toml", text.encode())
        budget = "--budget", 4 if self.backend == "cpu" else 30
        return [
            self.start("p.toml", "--process", name, *budget, command="run", env=self.environment)
            for name in ("front", "left")
        ]

    def rows_through(self, card, first, second, *far):
        text = f"""connect = ["card -> first -> second -> table"]
[node]
card = {{ type = "file", path = "in.npy"{card} }}
first = {{ {first} }}
second = {{ {second} }}
table = {{ type = "csv" }}
"""
        front, left = map(self.finish, self.start_two(text, *far))
        self.assertEqual((front.status, left.status), (0, 0), front.err + left.err)
        return [(row["value"], row["flags"]) for row in front.rows]

    def test_a_last_result_crosses_a_link(self):
        self.save(np.array([[1], [2], [6]], "<i2"))
        for far in ["first"], ["second"], ["card", "first"]:
            rows = self.rows_through("", 'type = "average"', 'type = "add"', *far)
            self.assertEqual(rows, [(4, 128)])

    def test_a_link_tells_the_scale_of_raw_samples_and_of_no_others(self):
        self.save(np.array([[4094], [4095]], "<i2"))
        scale, second = ", full_scale = 4095", 'type = "convert"'
        rows = self.rows_through(scale, 'type = "roi"', second, "second")
        self.assertEqual(rows, [(4094, 0), (4095, 64)])
        rows = self.rows_through("", 'type = "add", amount = 28672', second, "second")
        self.assertEqual(rows, [(32766, 0), (32767, 0)])

    def test_a_held_input_comes_from_another_process(self):
        self.prepare_target()
        front, left = self.start_two(holding(), "target")
        self.assert_holds_the_target(front)
        outcome = self.finish(left)
        self.assertEqual(outcome.status, 0, outcome.err)

    def test_a_branch_that_fails_in_another_process_leaves_the_loop_running(self):
        front, left = self.start_two(tapped('type = "recording", path = "/dev/full"'), "tap")
        said = self.feed_until(front, left.stderr.fileno(), b"No space left")
        self.assertIn(b"tap: ", said)
        self.assert_loop_went_on(self.finish(front, ONE * 50))
        self.assertEqual(self.finish(left).status, 1)

    def test_a_branch_whose_process_is_killed_leaves_the_loop_running(self):
        front, left = self.start_two(tapped('type = "csv"'), "tap")
        self.feed_until(front, left.stdout.fileno(), b"\n0,0,1,0\n")
        left.kill()
        self.assertIn(
            b"lost process left", self.feed_until(front, front.stderr.fileno(), b"goes on")
        )
        outcome = self.finish(front, ONE * 50)
        self.assertEqual(outcome.status, 1)
        self.assert_loop_went_on(outcome)

    def test_the_run_ends_although_a_branch_in_another_process_has_stalled(self):
        os.mkfifo(self.folder / "pipe")
        front, left = self.start_two(tapped('type = "csv", path = "pipe"'), "tap")
        outcome = self.finish(front, ONE * 100)
        self.assertEqual((outcome.status, self.finish(left).status), (0, 0), outcome.err)
        self.assert_loop_went_on(outcome)


class AcrossProcessesOnGpu(OnGpu, AcrossProcesses):
    pass
