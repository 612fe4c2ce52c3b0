"""A host that is suspended or killed, a stage that never returns, and a shared or damaged cache."""

import os
import signal
import time
import unittest

from support import PEAKS, RAW, RECORDS, WAIT_LIMIT, FileCase, OnGpu, OnOpenCl, chain, read_until

HEADER = """\
struct Spin {
  int at = 0;
  void parameters(auto& declare) { declare(at, {"at"}); }
  template <class Team>
  void run(Team team, In<i16> in, Out<i16> out) const {
    for (auto i : team.indices(in.size())) {
      do *static_cast<volatile i16*>(&out[i]) = in[i];
      while (at != 0 && in[i] == at);
    }
  }
};
"""


class Hosts(FileCase):
    def start_and_answer_three(self, *flags):
        process = self.start("-", *RAW, *flags)
        process.stdin.write(RECORDS.tobytes())
        return process, read_until(process.stdout.fileno(), lambda text: text.count(b"\n") > 3)

    def test_a_suspended_run_goes_on_and_blames_no_stage(self):
        process, seen = self.start_and_answer_three("--stall-timeout", "1s")
        for pause in 0.01, 0.05, 1.2:
            process.stdin.write(RECORDS.tobytes() * 300)
            process.send_signal(signal.SIGSTOP)
            time.sleep(pause)
            process.send_signal(signal.SIGCONT)
        outcome = self.finish(process, seen=seen)
        self.assert_finds(outcome, [(n, *PEAKS[n % 3][1:]) for n in range(2703)])

    def test_a_new_run_works_beside_a_live_one_and_after_a_killed_one(self):
        process, _ = self.start_and_answer_three("--lease", "forever")
        self.assert_finds(self.peaks("in.npy"))
        process.kill()
        self.assertEqual(process.wait(WAIT_LIMIT), -signal.SIGKILL)
        self.assert_finds(self.peaks("in.npy"))

    def test_silence_ends_the_run_after_its_idle_timeout(self):
        process, seen = self.start_and_answer_three("--idle-timeout", "500ms")
        process.wait(WAIT_LIMIT)
        outcome = self.finish(process, seen=seen)
        self.assert_ends_in_error(outcome, 1, "input: no record came", "--idle-timeout of 0.5 s")
        self.assertEqual((outcome.peaks, outcome.counts), (PEAKS, (3, 3, 0)))


@unittest.skipIf(os.environ.get("HEADRACE_SANITIZE"), "its time goes to the system's compiler")
class Stages(FileCase):
    def pipeline(self, at=0):
        self.write("spin.hpp", HEADER.encode())
        return chain(f'type = "Spin"\nheader = "spin.hpp"\nat = {at}')

    def test_an_endless_loop_ends_the_command_after_the_earlier_results(self):
        outcome = self.run_file(self.pipeline(at=7), "--stall-timeout", "500ms")
        self.assertEqual(outcome.status, 1)
        self.assertRegex(outcome.last_line, "^headrace: stage: has been in one record .* restart")
        self.assertEqual([row["value"] for row in outcome.rows], RECORDS[:2].ravel().tolist())
        self.assertIn("3 records, 10 values, 1 lost", outcome.err)

    def test_two_processes_fill_one_cache_and_damage_to_it_costs_only_time(self):
        cache = self.folder / "cache"
        options = {"command": "run", "env": os.environ | {"HEADRACE_CACHE_DIR": str(cache)}}
        name = self.write("p.toml", self.pipeline().encode())
        for process in [self.start(name, **options) for _ in range(2)]:
            self.assert_gives(self.finish(process), RECORDS)
        entries = list(cache.iterdir())
        self.assertEqual({entry.suffix for entry in entries}, {".kernel"})

        for entry in entries:
            entry.write_bytes(entry.read_bytes()[:-2000] + b"\xff" * 2000)
        self.assert_gives(self.finish(self.start(name, **options)), RECORDS)
        for entry in entries:
            self.assertFalse(entry.read_bytes().endswith(b"\xff" * 2000))


class HostsOnGpu(OnGpu, Hosts):
    pass


class HostsOnOpenCl(OnOpenCl, Hosts):
    pass


class StagesOnGpu(OnGpu, Stages):
    pass
