"""What the `hdf5` sink leaves for h5py. The host writes it, so one back end is enough."""

import functools
import resource
import time

import h5py
import numpy as np
from recordings import Record, recording
from support import RECORDS, json_lines, wait_until
from test_output_files import FolderCase


def copy(source='"in.npy"', sink="", path="out.h5"):
    return (
        f'connect = ["card -> out"]\n[node.card]\ntype = "file"\npath = {source}\n'
        f'[node.out]\ntype = "hdf5"\npath = "{path}"\n{sink}'
    )


class Hdf5Sink(FolderCase):
    def load(self, name="values"):
        with h5py.File(self.folder / "out.h5") as file:
            return file[name][:], file[name + "_records"][:]

    def test_records_keep_their_type_and_shape(self):
        for dtype in "i1", "u2", "i4", "f2", "f4", "f8", "c8", "c16":
            array = (np.arange(24).reshape(2, 3, 4) - 5).astype(dtype)
            self.save(array)
            self.succeeds(self.run_file(copy(sink='dataset = "/a/b/é"')))
            np.testing.assert_array_equal(self.load("a/b/é")[0], array, strict=True)

    def test_numbers_times_tags_and_flags_are_beside_the_values_and_headrace_reads_them(self):
        records = [Record(n, RECORDS[0] * n, tag=n + 7, flags=32 * (n == 5)) for n in (0, 1, 5)]
        self.write("in.hrec", recording(records))
        before = time.time_ns()
        self.succeeds(self.run_file(copy('"in.hrec"')))
        values, table = self.load()
        found = table[["record", "tag", "flags", "count"]].tolist()
        self.assertEqual(found, [(0, 7, 0, 5), (1, 8, 0, 5), (5, 12, 32, 5)])
        self.assertTrue(before <= table["time_ns"][0] <= time.time_ns())
        outcome = self.run_file(copy('"out.h5"', path="-").replace('"hdf5"', '"jsonl"'))
        if "this build cannot" not in outcome.err:
            lines = [(line["tag"], line["values"]) for line in json_lines(outcome.out)]
            self.assertEqual(lines, list(zip([7, 8, 12], values.tolist(), strict=True)))

    def test_structs_are_a_table_with_the_rows_of_the_csv(self):
        for command, flags, counts in [
            ("peaks", ["--height", 6], [0, 1, 1]),
            ("peaks", ["--height", 9], [0, 0, 0]),
            ("centroid", [], [1]),
        ]:
            rows = self.peaks("in.npy", *flags, command=command).rows
            self.succeeds(self.peaks("in.npy", *flags, "-o", "out.h5", command=command))
            values, table = self.load()
            self.assertEqual(table["count"].tolist(), counts)
            for name in values.dtype.names:
                np.testing.assert_allclose(values[name], [row[name] for row in rows], rtol=1e-6)

    def assert_has_the_first(self, array):
        values, table = self.load()
        np.testing.assert_array_equal(table["record"], np.arange(len(values)))
        np.testing.assert_array_equal(values, array[table["record"] % len(array)])
        return len(values)

    def test_the_file_opens_after_a_kill_at_any_moment(self):
        path = self.folder / "out.h5"
        for turn in range(12):
            array = np.random.default_rng(turn).integers(
                0, 99, (7, [3, 9001, 70001][turn % 3]), "u1"
            )
            self.save(array)
            path.unlink(missing_ok=True)
            process = self.start_file(copy('"in.npy"\nrepeat = "forever"'))
            wait_until(lambda t=turn: path.exists() and path.stat().st_size > 300_000 * (t + 1))
            process.kill()
            process.wait()
            self.assertGreater(self.assert_has_the_first(array), 0)

    def test_a_full_disk_leaves_the_records_that_count_as_delivered(self):
        self.save(array := np.arange(200_000.0).reshape(-1, 100))
        bound = functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, (900_001,) * 2)
        outcome = self.run_file(copy(), preexec_fn=bound)
        self.assert_ends_in_error(outcome, 1, "File too large")
        records, _, lost = (int(word) for word in outcome.err.splitlines()[1].split()[::2])
        self.assertEqual(self.assert_has_the_first(array), records - lost)
        self.assertGreater(records, lost)

    def test_a_resumed_run_a_stream_and_a_bad_name_are_refused(self):
        self.succeeds(self.run_file(copy()))
        resumed = '"in.npy"\nfirst_record = 1'
        for text, word in [
            (copy(resumed), "overwrite"),
            (copy(path="-"), "stream"),
            (copy(path="in.npy"), "also the input"),
            (copy(sink='dataset = "/"'), "no name"),
        ]:
            self.assert_changes_nothing(functools.partial(self.run_file, text), word)
        self.succeeds(self.run_file(copy(resumed, "overwrite = true")))
        self.assertEqual(self.load()[1]["record"].tolist(), [1, 2])
