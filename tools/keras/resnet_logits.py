"""Holds the logits of resnet_logits.R against timm's: python resnet_logits.py FOLDER"""

import sys
from pathlib import Path

import numpy as np
import timm
import torch

folder = Path(sys.argv[1])
images = np.fromfile(folder / "images").reshape(-1, 224, 200, 3) / 255
worst = 0.0
for depth in ("18", "50"):
    model = timm.create_model(f"resnet{depth}.a1_in1k", pretrained=True).eval()
    standard = (images - model.pretrained_cfg["mean"]) / model.pretrained_cfg["std"]
    with torch.no_grad():
        wanted = model(torch.as_tensor(standard).float().permute(0, 3, 1, 2)).numpy()
    error = float(np.max(np.abs(np.fromfile(folder / depth) - wanted.ravel())))
    worst = max(worst, error)
    print(f"ResNet-{depth}: off by {error:.1e}")
sys.exit(not worst < 1e-3)
