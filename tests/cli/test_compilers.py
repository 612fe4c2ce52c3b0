"""What both compilers accept, and when their results are cached."""

import math
import os
import re
import signal
import stat
import unittest

import numpy as np
from support import RECORDS, ROOT, FileCase, OnGpu, chain

OWN = 'type = "Own"\nheader = "own.hpp"'
SAME = "struct Own { i16 map(i16 x) const { return x; } };"
# Passes each record through an array of BYTES on the GPU's chip.
SHARED = """
struct Own {
  template <class Team>
  void run(Team team, In<float> in, Out<float> out) const {
#ifdef __CUDA_ARCH__
    __shared__ float tile[BYTES / 4];
#else
    float tile[BYTES / 4];
#endif
    for (auto i : team.indices(in.size())) tile[i] = in[i];
    team.sync();
    for (auto i : team.indices(in.size())) out[i] = tile[i];
  }
};
"""


class CompilerCase(FileCase):
    def own(self, text):
        self.write("own.hpp", text.encode())
        return chain(OWN)

    def compiled(self, text, **options):
        """What `check` makes of the pipeline for a GPU."""
        outcome = self.check(text, backend="cuda", **options)
        if "kernel: not compiled" in outcome.out:
            self.skipTest("there is no NVRTC")
        return outcome

    def plan(self, text, **options):
        outcome = self.compiled(text, **options)
        self.assertEqual(outcome.status, 0, outcome.err)
        return outcome.out

    def standard_library(self):
        self.save(np.array([[2.5, 3]], np.float32))
        return chain(f'type = "Standard"\nheader = "{ROOT}/tests/cli/standard_library.hpp"')

    def long_chain(self, kind):
        names = [f"s{number}" for number in range(251)]
        nodes = "".join(f'[node.{name}]\ntype = "{kind}"\n' for name in names)
        row = " -> ".join(["card", "stage", *names, "table"])
        return chain(f'type = "{kind}"', connect=f'"{row}"') + nodes

    def shared_beside_matvec(self, size):
        """The matrix takes most of a block's shared memory if it may. It doubles each sample."""
        self.save(np.arange(224, dtype=np.float32)[None])
        np.save(self.folder / "matrix.npy", 2 * np.eye(224, dtype=np.float32))
        self.own(SHARED.replace("BYTES", str(size)))
        row = '"card -> stage -> times -> table"'
        matvec = '[node.times]\ntype = "matvec"\nmatrix = "matrix.npy"\nlanes = 1\n'
        return chain(OWN, connect=row) + matvec


class Runs(CompilerCase):
    def test_the_standard_library_gives_the_usual_values(self):
        outcome = self.run_file(self.standard_library())
        self.assertEqual(outcome.status, 0, outcome.err)
        real = [math.pi * 2.5, math.log1p(2.5), 3, 2.5**0.5, 2.5**120, 2**0.5, 2.5]
        rest = [0.75, 2, 20.5, -0.5, 3, 13, 5.75, 3, 1, 3, 0, 1, 32768, 12, 3**0.5 + 3, 1]
        expected = [*real, math.atan2(3, 2.5), *rest]
        np.testing.assert_allclose([row["value"] for row in outcome.rows], expected, rtol=1e-6)

    def test_a_chain_of_252_maps(self):
        self.assert_gives(self.run_file(self.long_chain("add")), RECORDS + 252)

    def test_a_shared_array_beside_a_large_matrix(self):
        outcome = self.run_file(self.shared_beside_matvec(32 * 1024))
        self.assert_gives(outcome, 2 * np.arange(224)[None])


class RunsOnGpu(OnGpu, Runs):
    pass


class Kernels(CompilerCase):
    def test_the_standard_library_has_the_same_types_as_on_the_cpu(self):
        self.assertIn("registers", self.plan(self.standard_library()))

    def test_a_chain_of_252_maps_is_fused(self):
        self.assertRegex(self.plan(self.long_chain("add")), r"\nstage \+ s0 .* \+ s250 ")

    def test_a_shared_array_is_counted_and_gets_room(self):
        plan = self.plan(self.shared_beside_matvec(32 * 1024))
        kib = float(re.search(r"([\d.]+) KiB of shared memory", plan)[1])
        # The array and the matrix, of 196 KiB, do not both fit.
        self.assertTrue(32 <= kib < 196, plan)

    def test_a_shared_array_that_no_plan_has_room_for_is_refused(self):
        outcome = self.compiled(self.shared_beside_matvec(64 * 1024))
        self.assert_refused(outcome, "__shared__", "of stage ", "48 KiB")


class Cache(CompilerCase):
    def setUp(self):
        super().setUp()
        self.cache = self.folder / "cache"
        self.env = os.environ | {"HEADRACE_CACHE_DIR": str(self.cache)}

    def entries(self):
        return {entry: entry.stat() for entry in self.cache.glob("*.kernel")}

    def test_a_program_that_ignores_sigchld_gets_the_compiler_s_message(self):
        deaf = {"preexec_fn": lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN)}
        broken = self.own(SAME.replace("return x", "return typo"))
        self.assert_refused(self.run_file(broken, env=self.env, **deaf), "own.hpp:1", "typo")
        self.assertEqual(self.entries(), {})
        self.assert_gives(self.run_file(self.own(SAME), env=self.env, **deaf), RECORDS)

    def test_what_does_not_load_is_not_kept(self):
        text = self.own("i16 absent(i16);" + SAME.replace("return x", "return absent(x)"))
        self.assert_refused(self.run_file(text, env=self.env), "cannot load", "absent")
        self.assertEqual(self.entries(), {})

    def test_a_new_flag_in_cxx_builds_a_stage_again(self):
        # The flag changes no macro, and so none of the preprocessed text.
        text = self.own("enum Few { one };" + SAME.replace("return x", "return x * sizeof(Few)"))
        self.assert_gives(self.run_file(text, env=self.env), RECORDS * 4)
        flagged = self.env | {"CXX": os.environ.get("CXX", "c++") + " -fshort-enums"}
        self.assert_gives(self.run_file(text, env=flagged), RECORDS)

    def test_an_edit_that_only_the_gpu_sees_is_compiled(self):
        only_gpu = "#ifdef __CUDA_ARCH__\n{}\n#endif\n".format
        (self.folder / "parts").mkdir()
        for name, inclusion in [
            ("parts/both.hpp", ""),
            ("parts/gpu.hpp", only_gpu('#include "gpu.hpp"')),
            ("parts/gpu.hpp", only_gpu('#define NAME "gpu.hpp"\n#include NAME')),
        ]:
            with self.subTest(name, inclusion=inclusion):
                text = self.own(f'#include "parts/both.hpp"\n{SAME}')
                self.write("parts/gpu.hpp", b"\n")
                self.write("parts/both.hpp", inclusion.encode())
                self.plan(text, env=self.env)
                self.write(name, only_gpu("int broken = typo;").encode())
                self.assert_refused(self.compiled(text, env=self.env), f"{name}:2", "typo")

    def test_a_header_that_is_edited_during_its_build_is_refused(self):
        compiler = self.folder / "compiler"
        compiler.write_text(
            '#!/bin/sh\ncase "$*" in *-shared*) sed -i "s/n x/n -x/" own.hpp;; esac\nexec c++ "$@"'
        )
        compiler.chmod(0o700)
        outcome = self.run_file(self.own(SAME), env=self.env | {"CXX": str(compiler)})
        self.assert_refused(outcome, "own.hpp", "changed")
        self.assertEqual(self.entries(), {})

    def fill(self):
        """With the CPU's object and, where there is NVRTC, the GPU's kernel."""
        outcome = self.check(self.own(SAME), backend="cuda", env=self.env, umask=0)
        self.assertEqual(outcome.status, 0, outcome.err)
        self.assertNotEqual(self.entries(), {})
        return self.entries()

    def modes(self, *paths):
        return {stat.S_IMODE(path.stat().st_mode) for path in paths}

    def test_it_is_private_and_is_closed_if_it_was_left_open(self):
        entries = self.fill()
        self.assertEqual((self.modes(self.cache), self.modes(*entries)), ({0o700}, {0o600}))

        for other_use, mode in (None, 0o700), ("notes.txt", 0o755):
            if other_use:
                (self.cache / other_use).touch()
            self.cache.chmod(0o755)
            for entry in entries:
                entry.chmod(0o644)
            for entry, status in self.fill().items():
                self.assertEqual(status.st_mtime_ns, entries[entry].st_mtime_ns)
            self.assertEqual((self.modes(self.cache), self.modes(*entries)), ({mode}, {0o600}))

    def assert_built_again_after(self, spoil):
        for entry in self.fill():
            spoil(entry)
        before = self.entries()
        for entry, status in self.fill().items():
            self.assertNotEqual(status.st_mtime_ns, before[entry].st_mtime_ns)

    def test_an_entry_that_others_could_write_is_not_loaded(self):
        self.assert_built_again_after(lambda entry: entry.chmod(0o666))

    @unittest.skipUnless(os.geteuid() == 0, "only root can give a file away")
    def test_another_user_s_entry_is_not_loaded(self):
        self.assert_built_again_after(lambda entry: os.chown(entry, 12345, -1))
