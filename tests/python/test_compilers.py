"""Building a stage in a process that forks, and the privacy of its source."""

import os
import stat
from unittest import mock

from support import Case, chain, run_python

SAME = "struct Own { float map(float x) const { return x; } };"


class Forks(Case):
    def test_a_child_builds_a_stage_while_its_parent_s_compiler_is_at_work(self):
        folder = self.folder()
        for name in "begun", "go":
            os.mkfifo(folder / name)
        (folder / "held").write_text(
            '#!/bin/sh\ncase "$*" in *-shared*) echo >begun; read x <go;; esac\nexec c++ "$@"'
        )
        (folder / "held").chmod(0o700)
        done = run_python(
            """
            import os, signal, sys, threading, headrace
            from pathlib import Path
            from support import chain

            def answer():
                with headrace.Run(chain("Own", source=sys.argv[1]), backend="cpu") as run:
                    print(*next(run.stream([[1, 2, 3, 4]])).values, flush=True)

            threading.Thread(target=answer).start()
            Path("begun").read_text()
            if os.fork() == 0:
                signal.alarm(60)
                os.environ["CXX"] = "c++"
                answer()
                os._exit(0)
            status = os.wait()[1]
            Path("go").write_text("go")
            sys.exit(status != 0)
            """,
            SAME,
            cwd=folder,
            CXX=str(folder / "held"),
            HEADRACE_CACHE_DIR=str(folder / "cache"),
        )
        self.assertEqual((done.returncode, done.stdout), (0, "1.0 2.0 3.0 4.0\n" * 2), done.stderr)

    def test_a_child_s_check_returns_while_nvrtc_is_at_work_in_its_parent(self):
        done = run_python(
            """
            import os, signal, threading, time
            from support import chain

            chain().check()
            thread = threading.Thread(target=chain("peaks").check)
            thread.start()
            time.sleep(0.2)
            if os.fork() == 0:
                signal.alarm(60)
                print(chain().check(), flush=True)
                os._exit(0)
            assert os.wait()[1] == 0
            """,
            HEADRACE_CACHE_DIR="/dev/null",
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("kernel: ", done.stdout)

    def test_a_program_that_closes_its_files_still_gets_the_stage_that_it_names(self):
        done = run_python(
            """
            import os, sys, headrace
            from support import chain

            for source in sys.argv[1:]:
                with headrace.Run(chain("Own", source=source), backend="cpu") as run:
                    print(next(run.stream([[1, 2, 3, 4]])).values[0])
                del run
                os.closerange(3, 100)
            """,
            SAME,
            SAME.replace("return x", "return -x"),
        )
        self.assertEqual(done.stdout, "1.0\n-1.0\n", done.stderr)


class Privacy(Case):
    def describe_with(self, cache):
        with mock.patch.dict(os.environ, HEADRACE_CACHE_DIR=str(cache)):
            chain("Own", source=SAME)

    def test_a_source_is_kept_in_private_folders(self):
        cache = self.folder() / "cache"
        self.describe_with(cache)
        for folder in cache, cache / "sources":
            self.assertEqual(stat.S_IMODE(folder.stat().st_mode), 0o700)

    def test_no_source_is_kept_where_others_could_replace_it(self):
        cache = self.folder()
        cache.chmod(0o777)
        self.describe_with(cache)
        self.assertEqual(list(cache.iterdir()), [])
