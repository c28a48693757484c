"""examples/smollm beside the same models in transformers: small random ones, and with SMOLLM=1 the real one."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import torch
from binding import LIBRARY, ROOT
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

sys.path += [str(ROOT / "examples/host"), str(ROOT / "examples/smollm")]
import chat
import host

TOLERANCE = 1e-4
VOCABULARY, MAX_TOKENS = 258, 2100
SIZES = {"hidden_size": 48, "intermediate_size": 72, "num_hidden_layers": 3, "num_attention_heads": 6}
MODELS = {
    "like SmolLM2": (torch.bfloat16, {"num_key_value_heads": 2, "tie_word_embeddings": True}),
    "a cache for each head": (torch.float32, {"num_key_value_heads": 6, "head_dim": 10}),
    "one cache for all heads": (torch.float16, {"num_key_value_heads": 1, "rope_theta": 500.0}),
}


def command(*arguments):
    environment = os.environ | {"TENSORCORE_LIBRARY": str(LIBRARY)}
    return subprocess.run([ROOT / "examples/smollm/run", *arguments], env=environment, capture_output=True, text=True)


def byte_tokenizer():
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: number for number, letter in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([chat.START, chat.END])
    return tokenizer


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """Each small model's files, with the programs built."""
    built = command("--help")
    assert built.returncode == 0, built.stderr
    torch.manual_seed(0)
    folders = {name: tmp_path_factory.mktemp("llama") for name in MODELS}
    for name, (datatype, options) in MODELS.items():
        # With weights this large, every part of the model moves the logits.
        config = LlamaConfig(
            vocab_size=VOCABULARY, max_position_embeddings=MAX_TOKENS, initializer_range=0.2, **SIZES, **options
        )
        model = LlamaForCausalLM(config)
        for weight in model.parameters():
            if weight.dim() == 1:
                torch.nn.init.uniform_(weight, 0.5, 1.5)
        model.to(datatype).save_pretrained(folders[name])
        byte_tokenizer().save(str(folders[name] / "tokenizer.json"))
    return folders


@pytest.fixture
def folder(folders):
    return folders["like SmolLM2"]


def reference(folder, prompt, count):
    """The greedy tokens in fp32, past any that ends the text, and their logits."""
    model = LlamaForCausalLM.from_pretrained(folder, dtype=torch.float32)
    model.generation_config.eos_token_id = None
    result = model.generate(
        torch.tensor([prompt]),
        attention_mask=torch.ones(1, len(prompt)),
        max_new_tokens=count,
        do_sample=False,
        output_logits=True,
        return_dict_in_generate=True,
    )
    return result.sequences[0, len(prompt) :].tolist(), torch.cat(result.logits).amax(1)


def check_agreement(folder, prompt, count, tolerance=TOLERANCE):
    tokens, logits = zip(*chat.generate(folder, prompt, count), strict=True)
    expected_tokens, expected_logits = reference(folder, prompt, count)
    assert len(tokens) == count
    assert list(tokens) == expected_tokens
    error = (torch.tensor(logits) - expected_logits).abs().max()
    print(f"{count} tokens agree, and their logits differ by {error:.1e}")
    assert error <= tolerance
    return expected_tokens


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("length", "count"), [(1, 48), (37, 48), (300, 1)])
def test_greedy_tokens_are_those_of_transformers(folders, name, length, count):
    check_agreement(folders[name], torch.randint(VOCABULARY, (length,)).tolist(), count)


def test_generation_ends_at_the_stop_token(folder):
    tokens = [token for token, _ in chat.generate(folder, [5, 6, 7], 20)]
    stop = tokens[9]
    assert [token for token, _ in chat.generate(folder, [5, 6, 7], 20, stop)] == tokens[: tokens.index(stop) + 1]


def test_the_command_prints_the_text(folder):
    tokenizer = byte_tokenizer()
    tokens, _ = reference(folder, chat.tokenize(tokenizer, "Naïve 東京?"), 24)
    assert tokenizer.token_to_id(chat.END) not in tokens
    result = command("--model", folder, "--tokens", "24", "Naïve 東京?")
    assert result.returncode == 0, result.stderr
    # Bytes at the end that are not yet a character are held back. Reading a pipe as text turns \r into \n.
    assert result.stdout == tokenizer.decode(tokens).rstrip("\ufffd").replace("\r", "\n") + "\n"


def test_2000_tokens_take_few_plans_and_after_a_reserve_no_allocation(folder):
    lines = (line.split(": ") for line in chat.measure(folder, list(range(100)), 2000))
    figures = {name: float(number) for name, number in lines}
    assert figures["reserved, allocations"] == figures["reserved, plans"] == 0
    assert 2 < figures["unreserved, plans"] < 64
    assert figures["unreserved, allocations"] > 0, "the count must be able to see an allocation"
    assert figures["reserved, workspace in bytes"] < figures["prompt, workspace in bytes"]
    for name in ["reserved, workspace", "unreserved, worst workspace"]:
        assert 1 <= figures[f"{name} over its bound"] <= 1.03
    # Attention's scratch is as large as this small model's values, and how well they pack depends on the pool's size.
    assert 1 <= figures["prompt, workspace over its bound"] <= 1.25


@pytest.mark.parametrize(
    ("prompt", "count", "message"),
    [
        ("", 1, "one or more token ids"),
        ("1 two", 1, "one or more token ids"),
        (f"1 {VOCABULARY}", 1, str(VOCABULARY)),
        ("1 -1", 1, "-1"),
        ("1 2", MAX_TOKENS, f"{MAX_TOKENS + 1} tokens, but the model takes {MAX_TOKENS}"),
    ],
)
def test_a_bad_prompt_is_refused(folder, capfd, prompt, count, message):
    with pytest.raises(SystemExit):
        list(host.run("generate", [folder, str(count), "-1"], prompt))
    assert message in capfd.readouterr().err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "bert"}, "config.json: the model must be a Llama"),
        ({"attention_bias": True}, "no biases"),
        ({"rope_parameters": {"rope_type": "llama3", "rope_theta": 1e4}}, "unscaled"),
        ({"rope_scaling": {"type": "linear", "factor": 2}}, "unscaled"),
        ({"num_attention_heads": 0}, "must have heads"),
        ({"num_hidden_layers": 4}, "no tensor model.layers.3"),
        ({"num_key_value_heads": 4}, "tc_reshape_runtime: "),
    ],
)
def test_a_model_of_another_kind_is_refused(folder, tmp_path, capfd, change, message):
    shutil.copy(folder / "model.safetensors", tmp_path)
    (tmp_path / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | change))
    with pytest.raises(SystemExit):
        list(chat.generate(tmp_path, [1], 1))
    assert message in capfd.readouterr().err


@pytest.mark.skipif(not os.environ.get("SMOLLM"), reason="SMOLLM=1 runs it, which downloads 270 MB")
def test_the_real_model_gives_the_48_tokens_of_transformers():
    question = "Why is the sky blue?"
    result = command("--tokens", "48", question)
    assert result.returncode == 0, result.stderr
    folder, tokenizer = host.download(chat.MODEL), AutoTokenizer.from_pretrained(chat.MODEL)
    conversation = [{"role": "user", "content": question}]
    prompt = tokenizer.apply_chat_template(conversation, add_generation_prompt=True, return_dict=True)["input_ids"]
    assert chat.tokenize(host.load_tokenizer(folder), question) == prompt
    assert result.stdout == tokenizer.decode(check_agreement(folder, prompt, 48, 1e-3)) + "\n"
