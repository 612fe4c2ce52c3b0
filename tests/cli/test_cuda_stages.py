"""Stages that are `cuda_only`, with kernels that were written for launches of their own."""

import os
import shutil

import numpy as np
from support import ROOT, OnGpu, chain
from test_compilers import CompilerCase

SAMPLES = (np.arange(180, dtype=np.float32) * 7 % 31).reshape(2, 90)
SMALL = """\
{before}
struct Own {{
  static constexpr bool cuda_only = true; {member}
  float map(float x) const {{ return __expf(x); }}
}};
"""


class CudaCase(CompilerCase):
    def setUp(self):
        super().setUp()
        self.save(SAMPLES)
        shutil.copy(ROOT / "tests/cli/cuda_stages.hpp", self.folder)

    def stage(self, name, settings="", **more):
        return chain(f'type = "{name}"\nheader = "cuda_stages.hpp"\n{settings}', **more)

    def small(self, before="", member=""):
        return self.own(SMALL.format(before=before, member=member))

    def after_a_larger_block(self, settings=""):
        """So the stage's blocks are not the grid's first, and have threads to spare."""
        row = '"card -> first -> stage -> table"'
        first = '[node.first]\ntype = "Totals"\nheader = "cuda_stages.hpp"\n'
        return self.stage("Part", settings, connect=row) + first


class CudaOnlyOnGpu(OnGpu, CudaCase):
    def test_a_kernel_with_shared_memory_and_cub_runs_as_a_stage(self):
        expected = SAMPLES.cumsum(axis=1) + 2 * SAMPLES.max(axis=1, keepdims=True)
        self.assert_gives(self.run_file(self.stage("Totals", "gain = 2")), expected)

    def test_the_variables_of_the_grid_describe_the_team(self):
        for size, blocks, settings in (20000, 1, ""), (300, 3, "team_size = 3"):
            self.save(np.zeros((2, size), np.float32))
            place = np.arange(size) % (64 * blocks)
            expected = 10000 * blocks + 100 * (place // 64) + place % 64
            outcome = self.run_file(self.after_a_larger_block(settings))
            self.assert_gives(outcome, np.array([expected, expected]))


class Elsewhere(CudaCase):
    def test_it_is_refused_with_the_cure(self):
        self.assert_refused_at(self.run_file(self.small()), 5, "Own is cuda_only", "back end cuda")
        placed = self.small().replace('own.hpp"', 'own.hpp"\nbackend = "cpu"')
        self.assert_refused_at(self.compiled(placed), 8, "cuda_only", "leave out its `backend`")

    def test_a_portable_stage_in_the_same_header_runs(self):
        self.assert_gives(self.run_file(self.stage("Portable")), -SAMPLES)


class Kernels(CudaCase):
    def test_they_compile_without_a_card(self):
        self.assertIn("96 threads a block", self.plan(self.after_a_larger_block("team_size = 3")))

    def test_a_team_is_one_block_whatever_the_record_s_length(self):
        for size in 4, 100_000:
            self.save(np.zeros((1, size), np.float32))
            plan = self.plan(self.stage("Part"))
            self.assertRegex(plan, r"\nstage .*1 block")
        warp = self.stage("Part", 'team = "warp"')
        self.assert_refused_at(self.compiled(warp), 8, "leave out `team`")

    def test_what_the_cpu_s_compiler_cannot_skip_needs_an_ifdef(self):
        helper = "inline void wait() { __syncthreads(); }"
        outcome = self.compiled(self.small(helper))
        self.assert_refused(outcome, "own.hpp:1", "put #ifdef __CUDACC__ and #endif around it")
        self.assertIn("registers", self.plan(self.small(f"#ifdef __CUDACC__\n{helper}\n#endif")))

    def test_a_stage_that_does_not_declare_itself_is_told_to(self):
        text = self.own("struct Own { float map(float x) const { return x + threadIdx.x; } };")
        self.assert_refused(self.compiled(text), "own.hpp:1", "bool cuda_only = true")

    def test_a_member_that_only_the_gpu_sees_is_refused(self):
        text = self.small(member="\n#ifdef __CUDACC__\nfloat4 more;\n#endif")
        self.assert_refused(self.compiled(text), "Own has other members on the GPU")

    def test_an_array_in_the_launch_s_shared_memory_is_refused(self):
        text = self.small("extern __shared__ float tile[];")
        self.assert_refused(self.compiled(text), "extern __shared__", "give the array a size")

    def test_a_header_that_is_missing_is_named_with_the_cure(self):
        outcome = self.compiled(self.small("#include <cub/absent.cuh>"))
        self.assert_refused(outcome, "own.hpp:1", "cub/absent.cuh", "CUDA_HOME", "nvidia-cuda-cccl")

    def test_only_a_stage_that_includes_the_toolkit_s_headers_is_tied_to_their_folder(self):
        for before, is_tied in ("", False), ("#include <cuda_fp16.h>", True):
            cache = self.folder / f"cache{is_tied}"
            self.plan(self.small(before), env=os.environ | {"HEADRACE_CACHE_DIR": str(cache)})
            entries = b"".join(entry.read_bytes() for entry in cache.glob("*.kernel"))
            self.assertEqual(b"--include-path" in entries, is_tied)
