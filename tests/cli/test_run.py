"""`headrace run`: what a pipeline file can say, and the npy sink."""

import signal

import numpy as np
from support import PEAKS, RECORDS, FileCase, OnGpu, chain, wait_until

NPY = 'type = "npy"\npath = "out.npy"'


def connected_by(options):
    table = f'{{ from = "stage", to = "table", {options} }}'
    return chain(connect=f'"card -> stage", {table}')


class Files(FileCase):
    def test_a_chain_runs_and_is_summed_up(self):
        outcome = self.run_file(chain('type = "add"\namount = 3'))
        self.assert_gives(outcome, RECORDS + 3)
        self.assertIn(f"back end: {self.backend}", outcome.err)
        self.assertIn("3 records, 15 values, 0 lost", outcome.err)

    def test_a_file_from_a_windows_editor_reads_the_same(self):
        text = chain('type = "add"\namount = 3  # \u00b5V').replace("\n", "\r\n").rstrip()
        self.assert_gives(self.run_file(text.encode("utf-8-sig")), RECORDS + 3)

    def test_a_peaks_node_gives_what_the_peaks_command_does(self):
        settings = 'type = "peaks"\nranges = [[0, 3], "1-4"]\nheight = [6, 7]\nrel-height = 0.25'
        flags = "--ranges 0-3,1-4 --height 6:7 --rel-height 0.25"
        outcome = self.run_file(chain(settings))
        self.assertEqual(outcome.peaks, [PEAKS[1], PEAKS[1], PEAKS[2]])
        self.assertEqual(outcome.out, self.peaks("in.npy", *flags.split()).out)

    def test_an_output_feeds_several_readers(self):
        text = chain(connect='"card -> stage -> table", "stage -> more -> copy"')
        text += f'[node.more]\ntype = "add"\namount = 10\n[node.copy]\n{NPY}'
        self.assert_gives(self.run_file(text), RECORDS + 1)
        np.testing.assert_array_equal(np.load(self.folder / "out.npy"), RECORDS + 11)

    def test_windows_overlap_and_what_is_left_over_is_counted(self):
        outcome = self.run_file(connected_by("window = 6, overlap = 2"))
        self.assert_gives(outcome, [RECORDS.ravel()[at : at + 6] + 1 for at in (0, 4, 8)])
        self.assertIn("stage -> table: 1 sample left over", outcome.err)

    def test_a_latest_connection_accounts_for_each_record_and_brings_the_last(self):
        self.save(np.arange(500, dtype="i4")[:, None])
        outcome = self.run_file(connected_by('policy = "latest"'))
        self.assertEqual(outcome.status, 0, outcome.err)
        self.assertEqual((outcome.rows[-1]["record"], outcome.rows[-1]["value"]), (499, 500))
        if passed_over := 500 - len(outcome.rows):
            self.assertRegex(outcome.err, f"stage -> table: {passed_over} records? dropped")


class FilesOnGpu(OnGpu, Files):
    pass


class Forms(FileCase):
    def test_paths_start_from_the_file_s_folder(self):
        (self.folder / "far away").mkdir()
        np.save(self.folder / "far away/in.npy", 2 * RECORDS)
        name = self.write("far away/p.toml", chain(sink=NPY).encode())
        self.assertEqual(self.finish(self.start(name, command="run")).status, 0)
        np.testing.assert_array_equal(np.load(self.folder / "far away/out.npy"), 2 * RECORDS + 1)

    def test_a_file_means_the_same_however_it_is_written_or_saved(self):
        for form, text in {
            "Windows": b"\xef\xbb\xbf" + chain().replace("\n", "\r\n").encode(),
            "no spaces": chain(connect='"card->stage->table"'),
            "ports named": chain(connect='"card.out -> stage.in -> table.in"'),
            "in any order": chain(connect='"stage -> table", "card -> stage"'),
            "one chain": chain().replace('["card -> stage -> table"]', '"card -> stage -> table"'),
            "a table": connected_by('depth = 1, policy = "block", delay = false'),
        }.items():
            with self.subTest(form):
                self.assert_gives(self.run_file(text), RECORDS + 1)

    def test_a_flag_overrides_the_run_table(self):
        text = chain() + '[run]\nbackend = "cuda"\nlease = "forever"\nbudget = 4'
        self.assertIn("back end: cuda", self.check(text, backend="").out)
        self.assertIn("back end: cpu", self.run_file(text).err)

    def test_input_that_is_cut_off_gives_its_whole_records_and_an_error(self):
        self.write("in.npy", (self.folder / "in.npy").read_bytes()[:-1])
        outcome = self.run_file(chain(sink=NPY))
        self.assert_ends_in_error(outcome, 2, "in.npy")
        np.testing.assert_array_equal(np.load(self.folder / "out.npy"), RECORDS[:2] + 1)


class NpySink(FileCase):
    def written(self, text):
        outcome = self.run_file(text)
        self.assertEqual((outcome.status, outcome.out), (0, ""), outcome.err)
        return np.load(self.folder / "out.npy")

    def test_it_keeps_the_type_and_the_shape(self):
        for dtype, shape in ("u1", (4, 3)), ("f8", (2, 3, 4)), ("i4", (3, 40_000)):
            with self.subTest(dtype):
                records = np.arange(np.prod(shape)).astype(dtype).reshape(shape)
                self.save(records)
                written = self.written(chain(sink=NPY))
                self.assertEqual(written.dtype, dtype)
                np.testing.assert_array_equal(written, records + 1)

    def test_a_varying_count_becomes_the_rows_of_the_csv(self):
        written = self.written(chain('type = "peaks"', NPY))
        rows = [dict(zip(written.dtype.names, row, strict=True)) for row in written.tolist()]
        self.assertEqual(rows, self.peaks("in.npy").rows)

    def test_no_results_make_an_empty_array(self):
        self.assertEqual(self.written(chain('type = "peaks"\nheight = 99', NPY)).shape, (0,))

    def test_the_file_opens_while_the_run_goes_on_and_after_ctrl_c(self):
        live = 'path = "-"\ndtype = "int16"\nshape = 5'
        process = self.start_file(chain(sink=NPY).replace('path = "in.npy"', live))
        process.stdin.write(RECORDS.tobytes())
        path = self.folder / "out.npy"
        wait_until(lambda: path.exists() and path.stat().st_size and len(np.load(path)) == 3)
        process.send_signal(signal.SIGINT)
        self.assertEqual(self.finish(process).status, 130)
        np.testing.assert_array_equal(np.load(path), RECORDS + 1)

    def test_it_refuses_a_stream_and_the_input(self):
        self.assert_refused_at(self.run_file(chain(sink='type = "npy"\npath = "-"')), 9, "csv")
        outcome = self.run_file(chain(sink='type = "npy"\npath = "in.npy"'))
        self.assert_refused_at(outcome, 9, "also the input")
        np.testing.assert_array_equal(np.load(self.folder / "in.npy"), RECORDS)
