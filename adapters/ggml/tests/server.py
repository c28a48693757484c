"""Has llama-server answer four clients at once, on the stock kernel and on ours, and compares the answers."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from typing import Any

# Each client has a word that only its own sequence holds, at its own distance from the question.
WORDS = {"walnut": 2, "harbor": 9, "violin": 20, "glacier": 45}
FILLER = "The grass is green, the sky is blue and the sun is warm. "
LOCAL = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def ask(address: str, word: str) -> Any:
    prompt = f'The secret word is "{word}". Remember it. {FILLER * WORDS[word]}As I said, the secret word is "'
    body = {"prompt": prompt, "n_predict": 12, "temperature": 0, "n_probs": 1, "ignore_eos": True}
    request = urllib.request.Request(f"{address}/completion", json.dumps(body).encode())
    with LOCAL.open(request, timeout=300) as response:
        return json.load(response)


def wait_until_ready(server: subprocess.Popen[bytes], address: str) -> None:
    while server.poll() is None:
        try:
            LOCAL.open(f"{address}/health", timeout=300).close()
            return
        except OSError:
            time.sleep(0.2)
    sys.exit(f"llama-server ended with the status {server.returncode}")


def serve(command: list[str], libraries: str) -> tuple[list[Any], str]:
    """The answers, and the server's log."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    command = [*command, "--host", "127.0.0.1", "--port", str(port), "-np", "4", "-c", "4096", "-t", "2"]
    environment = dict(os.environ, LD_LIBRARY_PATH=libraries, TENSORCORE_GGML="report")
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        with subprocess.Popen(command, env=environment, stdout=log, stderr=log) as server:
            try:
                wait_until_ready(server, address)
                with ThreadPoolExecutor(len(WORDS)) as clients:
                    answers = list(clients.map(lambda word: ask(address, word), WORDS))
            finally:
                server.send_signal(signal.SIGINT)
        log.seek(0)
        return answers, log.read()


def main() -> None:
    stock_folder, our_folder, model = sys.argv[1:]
    for cache in ["--kv-unified", "--no-kv-unified"]:
        command = [f"{stock_folder}/llama-server", "-m", model, cache]
        stock, _ = serve(command, stock_folder)
        ours, log = serve(command, our_folder)
        report = re.search(r"[1-9]\d* calls served, 0 fell back", log)
        assert report, log
        largest = 0.0
        for word, theirs, mine in zip(WORDS, stock, ours, strict=True):
            assert mine["content"].startswith(word), (word, mine["content"])
            assert mine["content"] == theirs["content"], (mine["content"], theirs["content"])
            tokens = zip(theirs["completion_probabilities"], mine["completion_probabilities"], strict=True)
            largest = max(largest, *(abs(a["logprob"] - b["logprob"]) for a, b in tokens))
        assert largest < 0.05, largest
        print(f"{cache}: the same answers, with log-probabilities within {largest:.1g}; {report[0]}")


if __name__ == "__main__":
    main()
