"""From a PyTorch module to a closed loop. A network steers a cart, and gets new weights meanwhile.

It needs `pip install torch onnxscript`, and writes policy.onnx into the current folder.
"""

import torch  # type: ignore[import-not-found, unused-ignore]

import headrace

torch.manual_seed(0)
policy = torch.nn.Sequential(torch.nn.Linear(2, 32), torch.nn.Tanh(), torch.nn.Linear(32, 1))


def train(target: float) -> str:
    """Teaches the policy to push as a damped spring at `target` would, and exports it."""
    optimiser = torch.optim.Adam(policy.parameters(), lr=0.01)
    for _ in range(1000):
        states = torch.randn(256, 2)  # position and speed
        optimiser.zero_grad()
        (policy(states)[:, 0] - (target - states.sum(1))).square().mean().backward()
        optimiser.step()
    torch.onnx.export(policy.eval(), (torch.zeros(1, 2),), "policy.onnx", verbose=False)
    return "policy.onnx"


pipeline = headrace.Pipeline()
pipeline.connect(
    pipeline.add("sensor", "input", dtype="float32", shape=2),
    pipeline.add("net", "onnx", model=train(target=1)),
    pipeline.add("motor", "output"),
)

with headrace.Run(pipeline) as run:
    sensor, position, speed = run.writer(), 0.0, 0.0
    sensor.push([position, speed])
    for force in run.reader():
        speed += 0.1 * force.values.item()
        position += 0.1 * speed
        if force.sequence % 200 == 199:
            print(f"weights {force.version}: the cart rests at {position:.2f}")
            if force.version == 1:
                break
            run.set("net", model=train(target=-1))
        sensor.push([position, speed])
