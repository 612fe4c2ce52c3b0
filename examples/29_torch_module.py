"""A PyTorch module between two resident stages. It needs `pip install torch`.

On a GPU the records and the results stay there, and the module is replayed as a CUDA graph.
"""

from typing import Any

import torch  # type: ignore[import-not-found, unused-ignore]

import headrace

backend: Any = "cuda" if torch.cuda.is_available() else "cpu"
buffers = "gpu" if backend == "cuda" else None
torch.manual_seed(0)
model = torch.nn.TransformerEncoderLayer(32, nhead=4, dim_feedforward=64).eval().to(backend)


@torch.no_grad()  # type: ignore[untyped-decorator, unused-ignore]
def attend(stream: int | None, record: Any, result: Any) -> Any:
    return model(torch.from_dlpack(record))


pipeline = headrace.Pipeline()
pipeline.connect(
    pipeline.add("sensors", "input", dtype="float32", shape=(16, 32), buffers=buffers),
    pipeline.add("scale", "formula", formula="(x - 100) / 20"),
    pipeline.add_launched("attend", attend),
    pipeline.add("rectify", "formula", formula="max(x, 0)"),
    pipeline.add("features", "output", buffers=buffers),
)

records = 100 + 20 * torch.randn(200, 16, 32, device=backend)
with headrace.Run(pipeline, backend=backend) as run:
    features = torch.from_dlpack(run.process(records))
expected = torch.stack([attend(None, (record - 100) / 20, None).relu() for record in records])
print(f"{len(features)} results on {features.device.type}")
print("as PyTorch's own:", torch.allclose(features, expected, atol=1e-4))
