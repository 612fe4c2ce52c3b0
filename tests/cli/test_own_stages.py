"""A user's stage, in a header that the pipeline file names."""

import os

import numpy as np
from support import RECORDS, FileCase, OnGpu, chain

# Each new text is compiled, which takes seconds, so the tests share this one.
HEADER = """\
struct Weigh {
  static constexpr const char* outputs = "weighed|negated";
  Array<float> weights;
  float notable = 1000;
  float limit = 1000;

  void parameters(auto& declare) {
    declare(weights, {"weights"});
    declare(notable, {"notable"});
    declare(limit, {"limit"});
  }
  const char* check(u32 size) const { return size == weights.size() ? nullptr : "one weight each"; }

  template <class Team>
  void run(Team team, In<i16> in, Out<float> weighed, Out<float> negated, Context context) const {
    for (auto i : team.indices(in.size())) {
      if (in[i] >= notable) context.log("sample {} is {}", i, in[i]);
      if (in[i] >= limit) context.fail("{} is past the limit", in[i]);
      weighed[i] = weights[i] * in[i];
      negated[i] = -weighed[i];
    }
  }
};
"""
WEIGHTS = np.array([1, 0.5, -2, 3, 4])
INLINE = f"weights = {WEIGHTS.tolist()}"


class HeaderCase(FileCase):
    def pipeline(self, settings=INLINE, port=".weighed", header=HEADER, name="Weigh"):
        """The settings start at line 8."""
        self.write("mine.hpp", header.encode())
        return chain(
            f'type = "{name}"\nheader = "mine.hpp"\n{settings}',
            connect=f'"card -> stage{port} -> table"',
        )


class OwnStage(HeaderCase):
    def test_an_array_comes_inline_or_from_a_file(self):
        np.save(self.folder / "weights.npy", WEIGHTS)
        for settings in INLINE, 'weights = "weights.npy"':
            self.assert_gives(self.run_file(self.pipeline(settings)), RECORDS * WEIGHTS)

    def test_a_chain_goes_on_from_the_output_that_it_names(self):
        self.assert_gives(self.run_file(self.pipeline(port=".negated")), RECORDS * -WEIGHTS)

    def test_what_it_logs_goes_to_standard_error(self):
        outcome = self.run_file(self.pipeline(f"{INLINE}\nnotable = 6"))
        self.assert_gives(outcome, RECORDS * WEIGHTS)
        self.assertEqual(
            outcome.err.splitlines()[:2],
            ["stage: record 1: sample 2 is 6", "stage: record 2: sample 3 is 7"],
        )

    def test_its_failure_ends_the_run_after_the_earlier_results(self):
        outcome = self.run_file(self.pipeline(f"{INLINE}\nlimit = 7"))
        self.assert_ends_in_error(outcome, 1, "stage: record 2: 7 is past the limit")
        self.assertEqual([row["record"] for row in outcome.rows], [0] * 5 + [1] * 5)

    def test_it_can_be_placed_on_the_cpu(self):
        text = self.pipeline(f'{INLINE}\nbackend = "cpu"').replace('table"', 'more -> table"')
        self.assert_gives(self.run_file(text + '[node.more]\ntype = "add"'), RECORDS * WEIGHTS + 1)


class OwnStageOnGpu(OnGpu, OwnStage):
    pass


class Faults(HeaderCase):
    def test_a_compile_error_points_at_the_user_s_line(self):
        outcome = self.run_file(self.pipeline(header=HEADER.replace("weights[i]", "wieghts[i]")))
        self.assert_refused_at(outcome, 5, "mine.hpp:19: does not compile for the CPU", "wieghts")

    def test_check_finds_what_only_the_gpu_s_compiler_refuses(self):
        header = HEADER + "#ifdef __CUDACC_RTC__\nint broken = undeclared;\n#endif\n"
        outcome = self.check(self.pipeline(header=header), backend="cuda")
        if "kernel: not compiled" in outcome.out:
            self.skipTest("there is no NVRTC")
        self.assertEqual(outcome.status, 2)
        self.assertRegex(outcome.err, "mine.hpp:25: does not compile for the GPU.*undeclared")

    def test_a_bad_setting_is_refused_at_its_line(self):
        for settings, line, *words in [
            ("weigths = [1]", 8, "did you mean weights?"),
            ('weights = "gone.npy"', 8, '"gone.npy"', "check the path"),
            ('weights = [1, "two"]', 8, '"two"', "not a number"),
            ("weights = [1, 2]", 5, "one weight each"),
        ]:
            with self.subTest(settings):
                self.assert_refused_at(self.run_file(self.pipeline(settings)), line, *words)

    def test_one_of_several_ports_must_be_named(self):
        self.assert_refused_at(self.run_file(self.pipeline(port="")), 1, "weighed, negated")
        self.assert_refused_at(self.run_file(self.pipeline(port=".negate")), 1, "mean negated?")

    def test_a_missing_header_or_struct_is_named(self):
        outcome = self.run_file(self.pipeline().replace("mine.hpp", "gone.hpp"))
        self.assert_refused_at(outcome, 7, '"gone.hpp"', "cannot be read")
        self.assert_refused_at(self.run_file(self.pipeline(name="Wiegh")), 5, "Wiegh", "Weigh")

    def test_a_missing_compiler_is_named(self):
        outcome = self.run_file(self.pipeline(), env=os.environ | {"CXX": "no-such-compiler"})
        self.assert_refused(outcome, "no-such-compiler", "CXX", status=1)
