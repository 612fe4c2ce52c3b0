"""Names whose folder is removed, and changes that name a file."""

import os
import shutil
import signal

import numpy as np
from shm_support import OK, ShmCase
from support import RAW, RECORDS, WAIT_LIMIT, OnGpu, chain, npy_bytes, wait_until

FILTER = chain('type = "fir"\ntaps = [1]').replace('"in.npy"', '"-"\ndtype = "int16"\nshape = 5')


class NameCase(ShmCase):
    def ask(self, command, *arguments, **options):
        return self.peaks(*arguments, command=command, backend="", **options)

    def await_name(self):
        wait_until(lambda: self.ask("top", "daq", "--count", 1).status == 0)


class RemovedFolder(NameCase):
    def remove_folder(self):
        """In one step, so that no socket comes back halfway."""
        shutil.rmtree((self.folder / "shm").rename(self.folder / "removed"))

    def test_a_run_and_its_rings_can_be_reached_again(self):
        run = self.start_waiting("shm:x", "-o", "shm:y", "--name", "daq")
        self.remove_folder()
        wait_until((self.folder / "shm/daq.run").exists)
        producer = self.producer()
        self.remove_folder()
        self.await_name()
        producer.send(RECORDS[0])
        producer.call("close")
        self.assertEqual(self.consumer().take(), OK)
        self.assertEqual(self.finish(run).counts, (1, 1, 0))
        self.assertEqual(list((self.folder / "shm").iterdir()), [])

    def test_a_run_leaves_the_names_that_a_later_one_has_taken(self):
        first = self.start_waiting("shm:x", *RAW, "--name", "daq")
        first.send_signal(signal.SIGSTOP)
        os.waitpid(first.pid, os.WUNTRACED)
        self.remove_folder()
        second = self.start_waiting("shm:x", *RAW, "--name", "daq")
        first.send_signal(signal.SIGCONT)
        first.terminate()
        first.wait(WAIT_LIMIT)
        self.assertEqual(sorted(p.name for p in (self.folder / "shm").iterdir()), ["daq.run", "x"])
        self.assertEqual(self.feed("in.npy", "shm:x").status, 0)
        self.assert_finds(self.finish(second))


class FilesInChanges(NameCase):
    def test_set_reads_its_own_standard_input_pipes_and_files(self):
        run = self.start_file(FILTER, "--name", "daq")
        self.await_name()
        reader, writer = os.pipe()
        self.addCleanup(os.close, reader)
        os.write(writer, npy_bytes(np.array([4.0])))
        os.close(writer)
        seen = b""
        changes = [("-", b"2\n"), ("/dev/stdin", b"3\n"), (f"/dev/fd/{reader}", b"")]
        for path, text in changes:
            change = self.ask("set", "daq", f"stage.taps={path}", feed=text, pass_fds=[reader])
            self.assertEqual((change.status, change.err), (0, ""))
            run.stdin.write(RECORDS.tobytes())
            seen += self.await_rows(run, RECORDS.size - 1 + (path == "-"))
        self.assert_gives(self.finish(run, seen=seen), np.vstack([k * RECORDS for k in (2, 3, 4)]))


class FilesInChangesOnGpu(OnGpu, FilesInChanges):
    pass


class OwnInput(NameCase):
    def test_a_file_is_looked_for_here_and_then_beside_the_pipeline_file(self):
        (self.folder / "away").mkdir()
        for name, tap in ("taps", b"2"), ("away/taps", b"3"), ("away/more", b"4"):
            self.write(name, tap)
        run = self.start(self.write("away/p.toml", FILTER.encode()), "--name", "daq", command="run")
        self.await_name()
        self.assertRegex(self.ask("set", "daq", "stage.taps=no").err, '`taps` "no" cannot be open')
        self.assertEqual(self.ask("set", "daq", "stage.taps=more").err, "")
        self.assertEqual(self.ask("set", "daq", "stage.taps=taps").err, "")
        self.assert_gives(self.finish(run, RECORDS.tobytes()), 2 * RECORDS)

    def test_set_does_not_read_the_pipe_that_the_run_reads(self):
        reader, writer = os.pipe()
        self.addCleanup(os.close, reader)
        run = self.start_file(FILTER, "--name", "daq", stdin=reader)
        self.await_name()
        change = self.ask("set", "daq", "stage.taps=-", stdin=reader)
        self.assertIn("is what card reads its records from", change.err)
        os.write(writer, RECORDS.tobytes())
        os.close(writer)
        self.assert_gives(self.finish(run), RECORDS)

    def test_an_array_cannot_come_from_the_source_s_pipe_by_another_name(self):
        run = self.start_file(FILTER.replace("[1]", '"/dev/stdin"'))
        self.assertIn('card reads "/dev/stdin" too', self.finish(run, b"1\n").err)
