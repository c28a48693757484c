"""The fused optimizers against torch.optim's unfused ones, on a transformer's parameters."""

from types import SimpleNamespace

import pytest
import torch
from binding import NULL, Failure, Tensor, TensorList, ffi, lib, sized, tc
from differences import Rule

NUM_STEPS = 100
MISSING = SimpleNamespace(handle=NULL)
SGD, Adam, AdamW = torch.optim.SGD, torch.optim.Adam, torch.optim.AdamW
CASES = [
    (SGD, {}),
    (SGD, {"momentum": 0.9, "dampening": 0.2, "weight_decay": 0.05}),
    (SGD, {"momentum": 0.8, "nesterov": True, "maximize": True}),
    (Adam, {}),
    (Adam, {"betas": (0.0, 0.9), "eps": 1e-4, "weight_decay": 0.05, "maximize": True}),
    (AdamW, {"weight_decay": 0.1}),
    (AdamW, {"betas": (0.4, 0.8), "weight_decay": 0.01, "amsgrad": True, "maximize": True}),
]
each_optimizer = pytest.mark.parametrize(
    ("kind", "settings"), CASES, ids=lambda case: getattr(case, "__name__", str(case))
)


def model_parameters(dtype):
    """A small vision transformer, whose patch embedding is channels-last."""
    layers = [torch.nn.TransformerEncoderLayer(48, 4, 192) for _ in range(2)]
    patches = torch.nn.Conv2d(3, 48, 4).to(memory_format=torch.channels_last)
    model = torch.nn.Sequential(patches, *layers, torch.nn.LayerNorm(48), torch.nn.Linear(48, 10))
    return [parameter.detach().to(dtype) for parameter in model.parameters()]


def state_names(kind, settings):
    if kind is SGD:
        return ["momentum_buffer"] if "momentum" in settings else []
    return ["exp_avg", "exp_avg_sq", "max_exp_avg_sq"][: 2 + ("amsgrad" in settings)]


class Fused:
    """Works on PyTorch's memory, with the state of `state_dtype`."""

    def __init__(self, kind, settings, parameters, state_dtype):
        self.is_sgd, self.parameters = kind is SGD, parameters
        self.options = sized("tc_sgd_options" if self.is_sgd else "tc_adam_options")
        for name, value in settings.items():
            if name == "betas":
                self.options.beta1, self.options.beta2 = value
                self.options.no_defaults = 0 in value
            else:
                setattr(self.options, {"eps": "epsilon"}.get(name, name), value)
        if kind is AdamW:
            self.options.decoupled_weight_decay = True
        self.state = {
            name: [torch.zeros_like(parameter, dtype=state_dtype) for parameter in parameters]
            for name in state_names(kind, settings)
        }
        self.lists = [TensorList([Tensor.wrap(t) for t in each]) for each in (parameters, *self.state.values())]
        self.lists += [TensorList([])] * ((2 if self.is_sgd else 4) - len(self.lists))
        self.steps = ffi.new("int64_t[]", len(parameters))

    def step(self, learning_rate, gradients, flags=0):
        self.options.learning_rate = learning_rate
        wrapped = TensorList([MISSING if gradient is None else Tensor.wrap(gradient) for gradient in gradients])
        step = tc.foreach_sgd if self.is_sgd else tc.foreach_adam
        step(self.options, self.lists[0], wrapped, *self.lists[1:], len(self.steps), self.steps, flags, NULL)


def step_reference(optimizer, learning_rate, gradients):
    group = optimizer.param_groups[0]
    group["lr"] = learning_rate
    for parameter, gradient in zip(group["params"], gradients, strict=True):
        parameter.grad = None if gradient is None else gradient.to(parameter.dtype)
    optimizer.step()


def largest_error(tensors, truths):
    """The largest error of an element, as a share of the largest value in its tensor."""
    pairs = zip(tensors, truths, strict=True)
    return max(((tensor - truth).abs().max() / truth.abs().max()).item() for tensor, truth in pairs)


@each_optimizer
def test_a_hundred_steps_are_as_close_to_fp64_as_pytorchs(kind, settings):
    start = model_parameters(torch.float32)
    dtypes = (torch.float32, torch.float64)
    ours = [Fused(kind, settings, [p.to(dtype, copy=True) for p in start], dtype) for dtype in dtypes]
    theirs = [kind([p.to(dtype, copy=True) for p in start], foreach=False, **settings) for dtype in dtypes]
    for step in range(NUM_STEPS):
        # A warm-up from 0; and each parameter misses other steps, so that their counts differ.
        learning_rate = 0.01 * min(step / 10, 1)
        gradients = [None if (step + 1) % (index + 2) == 0 else torch.randn(p.shape) for index, p in enumerate(start)]
        for dtype, fused, reference in zip(dtypes, ours, theirs, strict=True):
            fused.step(learning_rate, [None if gradient is None else gradient.to(dtype) for gradient in gradients])
            step_reference(reference, learning_rate, gradients)

    counts = [NUM_STEPS - NUM_STEPS // (index + 2) if ours[0].state else 0 for index in range(len(start))]
    assert list(ours[0].steps) == counts
    for name in [None, *state_names(kind, settings)]:
        our_singles, our_doubles = (fused.state[name] if name else fused.parameters for fused in ours)
        singles, doubles = ([o.state[p][name] if name else p for p in o.param_groups[0]["params"]] for o in theirs)
        assert largest_error(our_doubles, doubles) < 1e-13, name
        assert largest_error(our_singles, singles) < 1e-5, name
        assert largest_error(our_singles, doubles) < 2 * largest_error(singles, doubles), name


@each_optimizer
@pytest.mark.parametrize("wide_lists", ["none", "state", "state and gradients"])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_halves_take_an_fp32_step_and_round_once(kind, settings, dtype, wide_lists):
    state_dtype = dtype if wide_lists == "none" else torch.float32
    gradient_dtype = torch.float32 if "gradients" in wide_lists else dtype
    ours = Fused(kind, settings, model_parameters(dtype), state_dtype)
    wide = Fused(kind, settings, [parameter.float() for parameter in ours.parameters], torch.float32)
    if Rule.HALF_SQUARES.applies(state_dtype == torch.float16 and "exp_avg_sq" in ours.state):
        with pytest.raises(Failure, match="pass fp32 tensors as the state"):
            ours.step(0.01, [torch.zeros_like(parameter) for parameter in ours.parameters], 0)
        return
    for _ in range(3):
        gradients = [torch.randn_like(parameter, dtype=gradient_dtype) for parameter in ours.parameters]
        ours.step(0.01, gradients, lib.TC_FLAG_MIXED_DATATYPES if gradient_dtype != dtype else 0)
        wide.step(0.01, [gradient.float() for gradient in gradients])
        pairs = zip((ours.parameters, *ours.state.values()), (wide.parameters, *wide.state.values()), strict=True)
        for tensors, references in pairs:
            for tensor, reference in zip(tensors, references, strict=True):
                assert torch.equal(tensor, reference.to(tensor.dtype))
                reference.copy_(tensor)
