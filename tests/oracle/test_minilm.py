"""examples/minilm beside the same model in PyTorch."""

import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest
import torch
from binding import LIBRARY, ROOT
from transformers import AutoTokenizer, BertModel

sys.path += [str(ROOT / "examples/host"), str(ROOT / "examples/minilm")]
import host
import similarity

HOST = host.PROGRAMS / "similarity"
TOLERANCE = 1e-4
# Sentences and tokens, in the order that one runtime sees them: up to the largest, and down again.
GROWING = [(1, 4), (2, 5), (8, 4), (4, 17), (3, 33), (1, 256), (5, 64), (7, 81), (6, 129), (8, 256)]
SHAPES = [*GROWING, (1, 4), (2, 255), (8, 9), (3, 77)]
SENTENCES = [
    "The cat sits on the mat.",
    "A kitten rests on a rug.",
    "Naïve CAFÉ-goers don't pay €3.50\u00a0for\t東京's unpronounceable 🍵",
    "",
    "A sentence that never ends, " * 60,
    *(f"Interest rates rose by {points} points." for points in range(5)),
]


def command(*arguments):
    environment = os.environ | {"TENSORCORE_LIBRARY": str(LIBRARY)}
    return subprocess.run([ROOT / "examples/minilm/run", *arguments], env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def folder():
    """The model's files, with the host built."""
    built = command("--help")
    assert built.returncode == 0, built.stderr
    return host.download(similarity.MODEL)


@pytest.fixture(scope="module")
def reference(folder):
    model = BertModel.from_pretrained(folder).eval()

    @torch.no_grad()
    def run(sentences):
        tokens = torch.nn.utils.rnn.pad_sequence([torch.tensor(ids) for ids in sentences], batch_first=True)
        mask = torch.arange(tokens.shape[1]) < torch.tensor([[len(ids)] for ids in sentences])
        states = model(input_ids=tokens, attention_mask=mask).last_hidden_state
        mean = (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        return mask, states, torch.nn.functional.normalize(mean)

    return run


@pytest.fixture(scope="module")
def runs(folder):
    """A batch of each shape, whose sentences after the first are padded, and the host's reply."""
    generator = torch.Generator().manual_seed(0)

    def batch(count, length):
        lengths = [length, *torch.randint(3, length + 1, (count - 1,), generator=generator).tolist()]
        return [[101, *torch.randint(1000, 30522, (n - 2,), generator=generator).tolist(), 102] for n in lengths]

    batches = [batch(*shape) for shape in SHAPES]
    replies = similarity.ask(folder, [{"tokens": tokens, "states": True} for tokens in batches])
    return list(zip(batches, replies, strict=True))


@pytest.mark.parametrize("index", range(len(SHAPES)), ids=lambda index: str(SHAPES[index]))
def test_one_runtime_agrees_with_pytorch(runs, reference, index):
    tokens, reply = runs[index]
    mask, states, embeddings = reference(tokens)
    # The model discards the states at padding, where fp32 rounding alone, PyTorch's too, nears the tolerance.
    state_error = (torch.tensor(reply["states"]).view_as(states) - states)[mask].abs().max()
    embedding_error = (torch.tensor(reply["embeddings"]).view_as(embeddings) - embeddings).abs().max()
    print(f"{SHAPES[index]}: states differ by {state_error:.1e}, and embeddings by {embedding_error:.1e}")
    assert state_error <= TOLERANCE
    assert embedding_error <= TOLERANCE


def check_near_lower_bound(replies):
    ratios = [reply["workspace_size"] / reply["lower_bound"] for reply in replies]
    print(f"the workspace is at most {max(ratios):.4f} times its lower bound")
    assert 1 <= min(ratios) <= max(ratios) <= 1.05


@pytest.mark.parametrize("count", range(1, 9))
def test_the_plan_of_every_shape_is_near_its_lower_bound(folder, count):
    requests = [{"tokens": [[0] * length] * count, "run": False} for length in range(4, 257)]
    replies = similarity.ask(folder, requests)
    assert len({reply["lower_bound"] for reply in replies}) == len(requests), "each length must get its own plan"
    check_near_lower_bound(replies)


def test_the_workspace_stays_near_its_lower_bound_and_stops_growing(runs):
    check_near_lower_bound([reply for _, reply in runs])
    (largest,) = {reply["workspace_size"] for _, reply in runs[len(GROWING) - 1 :]}
    # A bound that does not trust the library: the feed-forward's input, its wide middle and its output.
    needed = 4 * 8 * 256 * (384 + 1536 + 384)
    assert needed <= largest <= 1.05 * needed


def test_the_command_prints_similarities_and_draws_the_plan(folder, reference, tmp_path):
    result = command("--plan", tmp_path / "plan.svg", *SENTENCES)
    assert result.returncode == 0, result.stderr
    assert "sentence 5 is cut to 256 tokens" in result.stderr
    printed = torch.tensor([[float(x) for x in line.split()[: len(SENTENCES)]] for line in result.stdout.splitlines()])
    tokens = AutoTokenizer.from_pretrained(folder)(SENTENCES, truncation=True, max_length=256).input_ids
    embeddings = torch.cat([reference([ids])[-1] for ids in tokens])
    torch.testing.assert_close(printed, embeddings @ embeddings.T, rtol=0, atol=0.0005 + TOLERANCE)
    assert "attention" in "".join(ElementTree.parse(tmp_path / "plan.svg").getroot().itertext())


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.safetensors", None, "model.safetensors: No such file"),
        ("model.safetensors", lambda data: b"", "model.safetensors: it is truncated: it has 0 bytes"),
        ("model.safetensors", lambda data: data[:1000], "model.safetensors: it is truncated: it has 1000 bytes"),
        ("model.safetensors", lambda data: data[:-1], "model.safetensors: it is truncated"),
        ("model.safetensors", lambda data: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("model.safetensors", lambda data: data.replace(b":{", b"::", 1), "its index is damaged"),
        ("model.safetensors", lambda data: data.replace(b'"F32"', b'"I32"', 1), 'it is "I32", not "F32"'),
        ("config.json", None, "config.json: No such file"),
        ("config.json", lambda data: data[:100], "config.json: "),
        ("config.json", lambda data: data.replace(b'layers": 6', b'layers": 7'), "no tensor encoder.layer.6"),
        ("config.json", lambda data: data.replace(b'"gelu"', b'"relu"'), "must be a BERT with GELU"),
        ("tokenizer.json", None, "tokenizer.json: it is missing"),
        ("tokenizer.json", lambda data: data[:1000], "tokenizer.json: it is missing, truncated"),
    ],
)
def test_a_bad_model_file_is_named(folder, tmp_path, capfd, name, change, message):
    for path in folder.iterdir():
        if path.name != name:
            (tmp_path / path.name).symlink_to(path)
        elif change:
            (tmp_path / name).write_bytes(change(path.read_bytes()))
    with pytest.raises(SystemExit) as stop:
        similarity.ask(tmp_path, [{"tokens": similarity.tokenize(tmp_path, ["a"])}])
    (tmp_path / name).unlink(missing_ok=True)
    assert message in f"{capfd.readouterr().err}{stop.value}"


@pytest.mark.parametrize(
    ("tokens", "message"),
    [
        ([], "needs a sentence"),
        ([[101], []], "has 0 tokens"),
        ([[101] * 513], "513 tokens, but the model takes 1 to 512"),
        ([[101, 30522]], "index 30522, at [0, 1] of inputs[1], is out of range"),
    ],
)
def test_bad_tokens_are_refused(folder, tokens, message):
    result = subprocess.run([HOST, folder], input=json.dumps({"tokens": tokens}), capture_output=True, text=True)
    assert result.returncode == 1
    assert message in result.stderr
