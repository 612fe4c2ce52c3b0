"""Seeded random networks, against ONNX Runtime."""

from network_support import NetworkCase
from random_networks import RandomNetwork


class RandomCase(NetworkCase):
    def check(self, seed, layers=8, **settings):
        made = RandomNetwork(seed, layers)
        path = made.model.save(self.folder() / "random.onnx")
        with self.subTest(seed=seed, **settings):
            self.assert_agrees(path, made.records(3), state=made.state, **settings)


class OnCpu(RandomCase):
    def test_one_thread_agrees(self):
        for seed in range(300):
            self.check(seed)

    def test_threads_that_share_a_network_agree(self):
        for seed in range(300, 360):
            self.check(seed, team_size=2 + seed % 3)

    def test_float64_agrees(self):
        for seed in range(400, 420):
            self.check(seed, precision="float64")


class OnGpu(RandomCase):
    backend = "cuda"

    def test_the_planner_s_choice_agrees(self):
        for seed in range(4):
            self.check(seed, 14)

    def test_a_cluster_agrees(self):
        for seed, blocks in enumerate([3, 8, 16, 16], 10):
            self.check(seed, 14, team_size=blocks)

    def test_more_blocks_than_a_cluster_agree(self):
        self.check(20, 14, team_size=19)
        self.check(21, 14, team_size=24, precision="float64")

    def test_hundreds_of_nodes_agree(self):
        self.check(30, 150)
