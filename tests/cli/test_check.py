"""`headrace check` and `headrace stages`, neither of which needs a GPU."""

import os

from support import FileCase, chain

NO_GPU = os.environ | {"CUDA_VISIBLE_DEVICES": ""}


def two_stages(between='"stage -> more"', more=""):
    text = chain(connect=f'"card -> stage", {between}, "more -> table"')
    return text + f'[node.more]\ntype = "add"\n{more}\n'


class Check(FileCase):
    def plan(self, text, *flags, **options):
        outcome = self.check(text, *flags, **options)
        self.assertEqual((outcome.status, outcome.err), (0, ""))
        return outcome.out

    def test_without_a_gpu_it_plans_for_one(self):
        plan = self.plan(two_stages(), backend="", env=NO_GPU)
        self.assertRegex(plan, r"back end: cuda \(no GPU here, .* 2 blocks\)")
        self.assertRegex(plan, r"kernel: (sm_90, .* [1-9]\d* registers|not compiled: )")
        self.assertRegex(plan, r"memory: .* pinned, .* on the GPU")
        self.assertRegex(plan, r"stage \+ more +add \+ add +gpu")
        self.assertRegex(plan, r"card -> stage .*int16.* slots")

    def test_fusion_can_be_turned_off_in_three_ways(self):
        self.assertIn("stage + more", self.plan(two_stages()))
        for text, *flags in [
            (two_stages(), "--no-fuse"),
            (two_stages() + "[run]\nfuse = false",),
            (two_stages('{ from = "stage", to = "more", fuse = false }'),),
        ]:
            self.assertIn("\nstage -> more ", self.plan(text, *flags))

    def test_overrides_show_in_the_plan(self):
        between = '{ from = "stage", to = "more", depth = 7 }'
        plan = self.plan(two_stages(between, "team_size = 2\nreplicas = 3"))
        self.assertRegex(plan, r"more +add +cpu +2 threads x 3 replicas +6 threads")
        self.assertRegex(plan, r"stage -> more .* 7 (stamped )?slots")

    def test_a_plan_that_cannot_be_resident_says_what_does_not_fit(self):
        text = chain('type = "add"\nteam_size = 9') + "[run]\nbudget = 8"
        outcome = self.check(text, backend="cuda", env=NO_GPU)
        self.assert_refused_at(outcome, 7, "cannot be resident", "stage 9", "budget")

    def test_it_writes_no_output(self):
        self.write("out.npy", b"earlier results")
        self.plan(chain(sink='type = "npy"\npath = "out.npy"'))
        self.assertEqual((self.folder / "out.npy").read_bytes(), b"earlier results")

    def test_graphviz_has_a_node_for_each_team_and_names_only_in_labels(self):
        graph = self.plan(two_stages().replace("more", "edge"), "--dot")
        self.assertRegex(graph, r"(?s)\Adigraph plan \{.*\}\n\Z")
        self.assertIn(r'n1 [label="stage + edge\nadd + add', graph)
        self.assertIn(r'n1 -> n2 [label="edge -> table\n', graph)

    def test_a_name_that_graphviz_would_read_as_code_is_refused(self):
        outcome = self.check(chain() + """[node.'a"];b']\ntype = 'add'""", "--dot")
        self.assert_refused_at(outcome, 9, "cannot name a node")


class Stages(FileCase):
    def stages(self, *arguments):
        return self.finish(self.start(*arguments, command="stages", backend=""))

    def test_it_lists_each_type_with_units_and_defaults(self):
        outcome = self.stages()
        self.assertEqual((outcome.status, outcome.err), (0, ""))
        for name in "add", "csv", "file", "npy", "peaks":
            self.assertRegex(outcome.out, rf"(?m)^{name}: \w")
        self.assertRegex(outcome.out, r"distance = NUMBER .*\(samples; default 1; live\)")

    def test_it_describes_one_type_alone(self):
        self.assertRegex(
            self.stages("npy").out, r"\Anpy: .*\n +inputs: in; outputs: none\n(.*\n){3}\Z"
        )

    def test_an_unknown_type_gets_the_nearest(self):
        outcome = self.stages("peak")
        self.assertEqual((outcome.status, outcome.out), (2, ""))
        self.assertIn("did you mean peaks?", outcome.err)
