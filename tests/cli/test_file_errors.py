"""A fault in a pipeline file is refused with its line, and with the nearest valid name."""

from support import FileCase, chain


def table(options):
    return chain(connect=f'"card -> stage",\n{{ from = "stage", to = "table", {options} }}')


class Faults(FileCase):
    def assert_all_refused(self, cases):
        for text, line, *words in cases:
            with self.subTest(words):
                self.assert_refused_at(self.run_file(text), line, *words)

    def test_a_misspelt_name_gets_the_nearest(self):
        cases = [
            (chain().replace("connect", "conect"), 1, "connect"),
            (chain().replace("node.stage", "nodes.stage"), 5, "node"),
            (chain(connect='"card -> stage",\n"stag -> table"'), 2, "stage"),
            (chain(connect='"card -> stage.ot -> table"'), 1, "out"),
            (chain('type = "peeks"'), 6, "peaks"),
            (chain('type = "peaks"\n\nhieght = 3'), 8, "height"),
            (chain('type = "peaks"\npolarity = "negatve"'), 7, "negative"),
            (chain('type = "add"\nreplica = 2'), 7, "replicas"),
            (table("windows = 4"), 2, "window"),
            (table('policy = "lastest"'), 2, "latest"),
            (chain() + "[run]\nbudjet = 3", 10, "budget"),
        ]
        self.assert_all_refused((text, line, f"did you mean {name}?") for text, line, name in cases)

    def test_a_bad_value_is_named_with_the_cure(self):
        self.assert_all_refused(
            [
                (chain('type = "add"\namount = 0.5'), 7, '"0.5"', "whole number"),
                (chain('type = "add"\namount = 12:30:00'), 7, "quotes"),
                (chain('type = "peaks"\nranges = "0-9"'), 7, "last sample is 4"),
                (chain().replace("in.npy", "gone.npy"), 4, '"gone.npy"', "check the path"),
                (table("depth = 0"), 2, "depth", "from 1"),
                (table("window = 2, overlap = 2"), 2, "longer `window`"),
                (chain() + "[run]\nlease = 20", 10, "unit", "forever"),
            ]
        )

    def test_a_misshapen_file_is_told_its_form(self):
        first_line, nodes = chain().split("\n", 1)
        self.assert_all_refused(
            [
                ("", 0, "has no node"),
                (nodes, 0, "connects nothing"),
                (nodes + first_line, 8, "move it above"),
                (chain('tpye = "add"'), 5, "has no `type`", '"tpye"'),
                (chain().replace("[node.stage]", "[[node.stage]]"), 5, "not a table"),
                (chain(connect='"card", "stage", "table"'), 1, '"a -> b -> c"'),
                (chain(connect='"card -> stage ->"'), 1, "NODE.PORT"),
                (chain(connect='{ from = "card" }'), 1, "both ends"),
                (chain('type = "add'), 6, "not valid TOML"),
                (chain('type = "add"\ntype = "add"'), 7, "not valid TOML", "type"),
                (chain('type = "add"\namount = t'), 7, "not valid TOML", "saw 't '"),
                (chain().encode("utf-16"), 1, "UTF-8"),
            ]
        )

    def test_a_graph_that_cannot_run_is_refused(self):
        self.assert_all_refused(
            [
                (chain(connect='"card -> table"'), 5, "nothing is connected"),
                (chain(connect='"card -> stage -> table",\n"card -> table"'), 2, "fed by stage"),
                (chain(connect='"card -> table",\n"stage -> stage"'), 2, "loop", "delay"),
                (table("fuse = true"), 2, "cannot fuse"),
                (chain(sink='type = "output"'), 7, "only a program", "csv"),
            ]
        )

    def test_a_file_past_a_limit_is_refused(self):
        crowd = "".join(f'[node.n{i}]\ntype = "add"\n' for i in range(257))
        self.assert_all_refused(
            [
                (crowd, 514, "256 nodes"),
                (chain() + "#" * 2**20, 0, "1 MiB"),
                ("a." * 100_000 + "a = 1", 1, "nested"),
                ("a = " + "[" * 100_000, 1, "nested"),
            ]
        )

    def test_a_path_that_is_no_file_is_named(self):
        (self.folder / "folder").mkdir()
        for name in "gone.toml", "folder":
            self.assert_refused(
                self.finish(self.start(name, command="run")), name, "cannot be read"
            )

    def test_a_sink_does_not_write_over_the_pipeline_file(self):
        text = chain(sink='type = "csv"\npath = "p.toml"')
        self.assert_refused_at(self.run_file(text), 9, "write to another file")
        self.assertEqual((self.folder / "p.toml").read_text(), text)

    def test_a_bad_flag_is_named_as_a_flag(self):
        self.assert_refused(self.run_file(chain(), "--lease", "1us"), '--lease "1us"', "100us")
