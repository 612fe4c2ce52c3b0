"""Files that a run must not replace, and what it leaves in those that it writes."""

import csv
import functools
import io
import resource
import signal

import numpy as np
from processes import ProcessCase
from recordings import Record, recording, records_in
from support import RAW, RECORDS, FileCase, OnGpu, chain, json_lines, npy_bytes, wait_until
from test_sinks import sink, two_sinks


class FolderCase(FileCase):
    def files(self):
        return {file.name: file.read_bytes() for file in self.folder.iterdir()}

    def succeeds(self, outcome):
        self.assertEqual(outcome.status, 0, outcome.err)

    def assert_changes_nothing(self, run, *words):
        """`run` is refused. Only the pipeline file may change, which the test writes."""
        before = self.files() | {"p.toml": None}
        outcome = run()
        self.assertEqual(outcome.status, 2, outcome.err)
        for word in words:
            self.assertIn(word, outcome.last_line)
        self.assertEqual(self.files() | {"p.toml": None}, before)

    def assert_peaks_refused(self, arguments, *words, **options):
        self.assert_changes_nothing(lambda: self.peaks(*arguments.split(), **options), *words)


class LiveRuns(FolderCase):
    def start_writing(self, name, *flags, **streams):
        """Returns a run that has written its header, and waits for its input."""
        process = self.start("-", *RAW, *flags, **streams)
        path = self.folder / name
        wait_until(lambda: path.exists() and path.stat().st_size != 0)
        return process

    def test_a_second_run_is_kept_off_a_live_one_s_output(self):
        for name in "run.hrec", "out.npy", "out.csv":
            live = self.start_writing(name, "-o", name)
            (self.folder / f"link-{name}").hardlink_to(self.folder / name)
            for output in name, f"link-{name} --overwrite":
                self.assert_peaks_refused(f"in.npy -o {output}", name, "another run")
            self.succeeds(self.finish(live, RECORDS.tobytes()))
        self.assertEqual((self.folder / "out.csv").read_text(), self.peaks("in.npy").out)

    def test_standard_output_counts_as_the_file_that_it_goes_to(self):
        with (self.folder / "shell.csv").open("wb") as file:
            self.start_writing("shell.csv", stdout=file)
        self.assert_peaks_refused("in.npy -o shell.csv", "another run")
        self.start_writing("out.csv", "-o", "out.csv")
        for command, backend in ("peaks", None), ("windows", ""):
            with (self.folder / "out.csv").open("ab") as file:
                options = {"command": command, "backend": backend, "stdout": file}
                self.assert_peaks_refused("in.npy", "standard output", "another run", **options)

    def test_a_killed_run_leaves_no_lock(self):
        self.start_writing("out.csv", "-o", "out.csv").kill()
        self.succeeds(self.peaks("in.npy", "-o", "out.csv"))

    def test_a_live_run_s_input_is_not_replaced_but_can_be_read(self):
        self.write("other.npy", npy_bytes(RECORDS))
        reader = self.start("in.npy", "--period", "1000s")
        reader.stdout.readline()
        self.assert_peaks_refused("other.npy -o in.npy", "in.npy", "input of another run")
        self.assert_finds(self.peaks("in.npy"))
        reader.send_signal(signal.SIGINT)
        self.finish(reader)
        feeder = self.start("in.npy", f"shm:{self.folder.name}", command="feed", backend="")
        self.assertIn(b"waiting", feeder.stderr.readline())
        self.assert_peaks_refused("other.npy -o in.npy", "in.npy", "input of another run")

    def test_a_recording_can_be_read_while_it_is_written(self):
        source = 'path = "-"\ndtype = "int16"\nshape = 5'
        text = chain(sink=sink("recording", "run.hrec")).replace('path = "in.npy"', source)
        self.start_file(text).stdin.write(RECORDS.tobytes())
        wait_until(lambda: len(self.peaks("run.hrec").peaks) == 3)


class Recordings(FolderCase):
    def test_one_is_replaced_only_on_request(self):
        text = two_sinks(sink("csv", "out.csv"), sink("recording", "run.hrec"))
        self.succeeds(self.run_file(text))
        self.save(RECORDS[:2])
        self.assert_changes_nothing(lambda: self.run_file(text), "run.hrec", "`overwrite`")
        self.succeeds(self.run_file(text + "overwrite = true"))
        self.assertEqual(len(records_in(self.files()["run.hrec"])), 2)
        self.save(RECORDS[:1])
        self.succeeds(self.run_file(text, "--overwrite"))
        self.assertEqual(len(records_in(self.files()["run.hrec"])), 1)

    def test_no_other_sink_replaces_one(self):
        self.write("tape", recording([]))
        self.assert_peaks_refused("in.npy -o tape", "holds a recording", "--overwrite")
        self.succeeds(self.peaks("in.npy", "-o", "tape", "--overwrite"))

    def test_a_refusal_leaves_no_new_file(self):
        self.write("run.hrec", b"old")
        text = two_sinks(sink("npy", "new.npy"), sink("recording", "run.hrec"))
        self.assert_changes_nothing(lambda: self.run_file(text, "--report", "r.html"), "run.hrec")

    def test_a_sink_to_shared_memory_is_refused_before_any_file_changes(self):
        self.write("old.csv", b"old")
        self.save(np.zeros((1, 2**20), "i4"))
        shared = f'type = "shm_sink"\nname = "{self.folder.name}"\ndepth = 8192'
        text = two_sinks(sink("csv", "old.csv"), shared)
        self.assert_changes_nothing(lambda: self.run_file(text), "other")


class Names(FolderCase):
    def test_the_ending_of_a_format_that_is_not_written_is_refused(self):
        self.write("x.parquet", b"old")
        for name in "x.parquet", "x.MAT", "x.npz", "x.json", "x.tsv", "x.fits", "x.csv.gz":
            self.assert_peaks_refused(f"in.npy -o {name}", name, ".jsonl")

    def test_a_report_replaces_no_results(self):
        self.write("x.html", b"old")
        self.assert_peaks_refused("in.npy -o x.html --report x.html", "x.html")
        (self.folder / "x.csv").symlink_to("x.html")
        self.assert_peaks_refused("in.npy -o x.csv --report x.html", "x.csv", "report")
        with (self.folder / "x.html").open("ab") as file:
            self.assert_peaks_refused("in.npy --report x.html", "report", stdout=file)
        text = chain(sink=sink("jsonl", "new.html"))
        self.assert_changes_nothing(lambda: self.run_file(text, "--report", "new.html"), "report")

    def test_a_report_replaces_no_input(self):
        self.write("in.html", npy_bytes(RECORDS))
        for arguments in "in.html", "in.npy --dark in.html":
            self.assert_peaks_refused(f"{arguments} --report in.html", "report", command="centroid")
        self.write("p.html", chain().encode())
        self.assert_peaks_refused("p.html --report p.html", "report", command="run")

    def test_a_column_s_name_is_no_formula(self):
        names = ["=1+1", "+a", "-a", "@a", " =a,b", "a;=1", "a-b"]
        declared = "".join(f'declare(n[{i}], "{name}");' for i, name in enumerate(names))
        header = f"""struct Row {{
              int n[7];
              void columns(auto& declare) const {{ {declared} }}
            }};
            struct Rows {{ Row map(short sample) const {{ return {{{{sample}}}}; }} }};"""
        self.write("s.hpp", header.encode())
        outcome = self.run_file(chain('type = "Rows"\nheader = "s.hpp"'))
        self.succeeds(outcome)
        cells = next(csv.reader(io.StringIO(outcome.out)))
        self.assertEqual(
            cells[1:], ["'=1+1", "'+a", "'-a", "'@a", "' =a,b", "a;=1", "a-b", "flags"]
        )
        self.assertIn(',"a;=1",', outcome.out)


class Gaps(FolderCase):
    def copy(self, numbers):
        self.write("in.hrec", recording([Record(n, RECORDS[0] * n) for n in numbers]))
        text = chain('type = "add"\namount = 0', sink("npy", "out.npy"))
        self.succeeds(self.run_file(text.replace("in.npy", "in.hrec")))
        np.testing.assert_array_equal(
            np.load(self.folder / "out.npy"), np.outer(numbers, RECORDS[0])
        )

    def test_each_row_s_record_is_listed_unless_they_count_from_0(self):
        for numbers in [0, 1, 5], [3, 4], [*range(1001), 1005]:
            self.copy(numbers)
            self.assertEqual(np.load(self.folder / "out.npy.records").tolist(), numbers)
        self.copy([0, 1, 2])
        self.assertNotIn("out.npy.records", self.files())

    def test_rows_with_a_column_for_it_leave_no_old_list(self):
        self.copy([0, 1, 5])
        self.succeeds(self.peaks("in.hrec", "-o", "out.npy"))
        self.assertEqual(np.load(self.folder / "out.npy")["record"].tolist(), [1, 5])
        self.assertNotIn("out.npy.records", self.files())

    def test_the_list_outlasts_a_kill(self):
        text = chain(sink=sink("npy", "out.npy")).replace("in.npy", "-")
        process = self.start_file(text)
        process.stdin.write(recording([Record(n, RECORDS[0]) for n in (0, 1, 5)])[:-48])
        path = self.folder / "out.npy"
        wait_until(lambda: path.exists() and b"'shape': (3," in path.read_bytes())
        process.kill()
        self.assertEqual(np.load(self.folder / "out.npy.records").tolist(), [0, 1, 5])


class GapsOnGpu(OnGpu, Gaps):
    pass


class FullDisk(FolderCase):
    """A limit on the size of files cuts a write short, as a full disk does."""

    def written(self, kind, size, limit, path="out", **streams):
        """The records have `size` values. Returns the file, and how many count as delivered."""
        self.save(np.full((limit // size, size), 45.75))
        nodes = f'[node.card]\ntype = "file"\npath = "in.npy"\n[node.table]\n{sink(kind, path)}'
        bound = functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, (limit, limit))
        text = f'connect = ["card -> table"]\n{nodes}'
        outcome = self.run_file(text, preexec_fn=bound, **streams)
        self.assert_ends_in_error(outcome, 1, "File too large")
        records, _, lost = (int(word) for word in outcome.err.splitlines()[1].split()[::2])
        return self.files()["out"], records - lost

    def test_the_file_ends_with_a_whole_record(self):
        for size, limit in (3, 1001), (20_000, 500_001):
            data, count = self.written("csv", size, limit)
            rows = [f"{r},{i},45.75,0\n" for r in range(count) for i in range(size)]
            self.assertEqual(data.decode(), "".join(["record,index,value,flags\n", *rows]))
            self.assertGreater(count, 0)
            data, count = self.written("jsonl", size, limit)
            self.assertEqual([line["record"] for line in json_lines(data)], list(range(count)))
            data, count = self.written("npy", size, limit)
            self.assertEqual(np.load(io.BytesIO(data)).shape, (count, size))
            self.assertEqual(len(data), 128 + count * size * 8)
            (self.folder / "out").unlink()
            data, count = self.written("recording", size, limit)
            self.assertEqual(len(data), 69 + count * (56 + size * 8))
            (self.folder / "out").unlink()

    def test_so_does_one_that_standard_output_is_added_to(self):
        with (self.folder / self.write("out", b"old\n")).open("ab") as file:
            data, _ = self.written("csv", 3, 1001, "-", stdout=file)
        self.assertRegex(data, rb"\Aold\nrecord,index,value,flags\n(\d+,\d,45\.75,0\n)+\Z")


class OverProcesses(ProcessCase, FolderCase):
    def assert_both_fail(self, text):
        self.write("p.toml", text.encode())
        before = self.files()
        outcomes = self.finish_all(self.start_all(names=("front", "left"))).values()
        (self.folder / "key").unlink()
        self.assertEqual(sorted(outcome.status for outcome in outcomes), [1, 2])
        for outcome in outcomes:
            self.assertIn("another run", outcome.last_line)
        self.assertEqual(self.files(), before)

    def test_a_sink_replaces_no_other_process_s_input(self):
        text = self.lay_out(table="left", workers=["left"])
        self.assert_both_fail(text.replace('"csv"', '"npy"\npath = "in.npy"'))

    def test_nor_an_array_that_a_later_stage_reads(self):
        self.write("m.npy", npy_bytes(np.ones((2, 5))))
        text = self.lay_out(find='matrix = "m.npy"', table="left", workers=["left"])
        text = text.replace("peaks", "matvec").replace('table"]', 'table", "card -> copy"]')
        self.assert_both_fail(f'{text}[node.copy]\nprocess = "front"\n{sink("npy", "m.npy")}')

    def test_two_processes_never_share_an_output(self):
        text = self.lay_out(table="left", workers=["left"]).replace('"csv"', '"csv"\npath = "new"')
        text = text.replace('table"]', 'table", "card -> copy"]')
        self.assert_both_fail(f'{text}[node.copy]\nprocess = "front"\n{sink("csv", "new")}')
