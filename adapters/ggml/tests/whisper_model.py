"""Writes whisper-tiny as FOLDER/ggml-model.bin, with the converter in whisper.cpp's source."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from transformers import WhisperFeatureExtractor

source, folder = map(Path, sys.argv[1:])
model = snapshot_download("openai/whisper-tiny", allow_patterns=["*.json", "model.safetensors"])
# The converter looks for the filters where OpenAI's repository has them.
assets = folder / "whisper/assets"
assets.mkdir(parents=True)
np.savez(assets / "mel_filters.npz", mel_80=WhisperFeatureExtractor().mel_filters.T.astype(np.float32))
subprocess.run([sys.executable, source / "models/convert-h5-to-ggml.py", model, folder, folder], check=True)
