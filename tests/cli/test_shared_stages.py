"""The processes that share a stage apply the same one to every record."""

import itertools
import shutil

import numpy as np
from processes import NAMES, ProcessCase
from support import OnGpu, npy_bytes, read_until

HEADER = b"""#include <headrace/stage.hpp>
#include "gain.hpp"
struct Scale {
  HEADRACE_FN float map(float x) const { return gain * x; }
};
"""


class Copies(ProcessCase):
    """Each process has a folder of its own, as on machines that share no disk."""

    def spread(self, stage, files, card='path = "../in.npy"'):
        text = self.lay_out(card, find="STAGE").replace('type = "peaks"\n', "")
        for name in NAMES:
            shutil.rmtree(self.folder / name, ignore_errors=True)
            (self.folder / name).mkdir()
            for file, content in (
                files | {"p.toml": text.replace("STAGE", stage).encode()}
            ).items():
                self.write(f"{name}/{file}", content)

    def start_each(self, *flags, **variables):
        return {n: self.start_as(n, *flags, file=f"{n}/p.toml", **variables) for n in NAMES}


class Differences(Copies):
    def assert_all_refuse(self, *words):
        for outcome in self.finish_all(self.start_each()).values():
            self.assertNotEqual(outcome.status, 0)
            self.assertEqual(outcome.out, "")
            for word in "process left", "process right", *words:
                self.assertIn(word, outcome.last_line)

    def test_an_array_s_numbers_are_compared_and_not_its_file(self):
        self.spread('type = "fir"\ntaps = "taps.npy"', {"taps.npy": npy_bytes(np.array([1.0, 2]))})
        self.write("right/taps.npy", npy_bytes(np.array([1, 2], ">i2")))
        self.assertEqual([o.status for o in self.finish_all(self.start_each()).values()], [0, 0, 0])
        self.write("right/taps.npy", npy_bytes(np.array([2.0, 1])))
        self.assert_all_refuse("find.taps", "taps.npy")

    def test_a_file_that_a_header_includes_is_compared(self):
        self.save(np.ones((4, 5), "<f4"))
        files = {"scale.hpp": HEADER, "gain.hpp": b"constexpr float gain = 2;\n"}
        self.spread('type = "Scale"\nheader = "scale.hpp"', files)
        self.write("right/gain.hpp", b"constexpr float gain = 3;\n")
        self.assert_all_refuse('header "gain.hpp" of find')

    def test_a_setting_is_named_with_both_values(self):
        text = self.lay_out(find="height = 5")
        self.write("other.toml", text.replace("height = 5", "height = 6").encode())
        left, right = self.start_as("left"), self.start_as("right", file="other.toml")
        self.assert_fails(self.finish(left), 1, "process right", "find.height is 6 in that", "5 in")
        self.assert_fails(self.finish(right), 1, "process left", "find.height is 5 in that", "6 in")


class Changing(Copies):
    def test_set_changes_all_at_one_record_with_the_file_of_the_one_that_is_asked(self):
        self.save(np.ones((1, 1), "<f4"))
        card = 'path = "../in.npy"\nrepeat = "forever"\nperiod = "2ms"'
        self.spread('type = "fir"\ntaps = [1]', {}, card)
        self.write("left/taps.npy", npy_bytes(np.array([2.0])))
        self.write("right/taps.npy", npy_bytes(np.array([3.0])))
        names = {"HEADRACE_SHM_DIR": str(self.folder)}
        front = self.start_each("--name", "daq", **names)["front"]
        seen = read_until(front.stdout.fileno(), lambda text: text.count(b"\n") > 5)
        for version, asked in enumerate(("daq-left", "daq-right"), 1):
            ask = {"backend": "", "env": self.environment | names}
            done = self.finish(self.start(asked, "find.taps=taps.npy", command="set", **ask))
            self.assertEqual(done.out, f"version {version}\n", done.err)
            new = b",0,%d," % (version + 1)
            seen += read_until(front.stdout.fileno(), lambda text, new=new: text.count(new) > 5)
        values = [line.split(b",")[2] for line in seen.split(b"\n")[1:-1]]
        self.assertEqual([value for value, _ in itertools.groupby(values)], [b"1", b"2", b"3"])


class ChangingOnGpu(OnGpu, Changing):
    pass
