"""Holds encoder_outputs.R's results against Hugging Face's: python encoder_outputs.py FOLDER"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel, AutoTokenizer, BitImageProcessorPil

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
DINOV2 = "facebook/dinov2-small"

ours = json.loads((Path(sys.argv[1]) / "encoders.json").read_text(encoding="utf-8"))
torch.set_grad_enabled(False)


def is_close(what: str, found: Any, wanted: torch.Tensor, tolerance: float) -> bool:
    error = float(np.max(np.abs(np.array(found) - wanted.numpy())) / wanted.abs().max())
    print(f"{what}: off by {error:.1e}")
    return error < tolerance


tokenizer = AutoTokenizer.from_pretrained(MINILM)
tokens = tokenizer(ours["texts"], truncation=True, max_length=256)["input_ids"]
wrong = [text for text, a, b in zip(ours["texts"], ours["tokens"], tokens, strict=True) if a != b]
print(f"WordPiece: {len(wrong)} of {len(tokens)} texts differ", *map(ascii, wrong[:10]), sep="\n")

# One at a time, so without padding. Sentence Transformers takes the mean, and scales it.
bert = AutoModel.from_pretrained(MINILM)
means = [bert(torch.tensor([row]))[0].mean(1) for row in tokens[:len(ours["vectors"])]]
vectors = torch.nn.functional.normalize(torch.cat(means))
passed = [not wrong, is_close("MiniLM", ours["vectors"], vectors, 1e-4)]

dinov2 = AutoModel.from_pretrained(DINOV2)
processor = BitImageProcessorPil.from_pretrained(DINOV2)
for image in ours["images"]:
    pixels = (np.array([image["pixels"]]) / 255 - processor.image_mean) / processor.image_std
    vector = dinov2(torch.as_tensor(pixels).float().permute(0, 3, 1, 2)).pooler_output[0]
    passed.append(is_close(f"DINOv2 at {pixels.shape[1:3]}", image["vector"], vector, 1e-4))

# Resizing rounds its pixels in other places.
vector = dinov2(**processor(Image.open(ours["photo"][0]), return_tensors="pt")).pooler_output[0]
similarity = float(torch.cosine_similarity(torch.tensor(ours["photo_vector"]), vector, 0))
print(f"DINOv2 from a file: cosine similarity {similarity:.4f}")
sys.exit(not (all(passed) and similarity > 0.99))
