"""From a PyTorch module to the bytes of a .pte."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass

Call = tuple[Any, ...]


@dataclass
class Model:
    module: Any
    calls: list[Call]  # the first is traced
    dynamic_shapes: Any = None
    partitioners: list[Any] = field(default_factory=lambda: [XnnpackPartitioner()])
    rewrite: Callable[[Any], Any] = lambda program: program
    fuses_quantization: bool = False
    prompt: Any = None  # a language model's tokens, which are saved in place of the calls


class Function(torch.nn.Module):  # type: ignore[misc]
    """A module behind a function of tensors, since a .pte has no keyword arguments."""

    def __init__(self, module: Any, call: Callable[..., Any]) -> None:
        super().__init__()
        self.module, self.call = module, call

    def forward(self, *inputs: Any) -> Any:
        return self.call(self.module, *inputs)


def lower(model: Model) -> bytes:
    program = model.rewrite(torch.export.export(model.module, model.calls[0], dynamic_shapes=model.dynamic_shapes))
    edge = to_edge_transform_and_lower(
        program, partitioner=model.partitioners or None, compile_config=EdgeCompileConfig(_check_ir_validity=False)
    )
    config = ExecutorchBackendConfig(
        # Otherwise a cache starts as whatever was in its memory. The custom attention reads only what was written.
        passes=[] if "llama.update_cache" in str(program.graph) else [InitializedMutableBufferPass(["cache"])],
        do_quant_fusion_and_const_prop=model.fuses_quantization,
    )
    return bytes(edge.to_executorch(config).buffer)
