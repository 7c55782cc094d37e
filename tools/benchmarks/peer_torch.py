"""The workloads in PyTorch."""

from copy import deepcopy
from typing import Any

import torch
from torch import nn

from workload import Call, EpochDone, Outcome, Workload

DEVICES = {"cpu": "cpu", "gpu": "cuda"}


def device_of(result: Any) -> str:
    return "gpu" if result.is_cuda else "cpu"


class BiLstm(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(20000, 128)
        self.lstm = nn.LSTM(128, 64, batch_first=True, bidirectional=True)
        self.dense = nn.Linear(128, 1)
        nn.init.uniform_(self.embedding.weight, -0.05, 0.05)

    def forward(self, tokens: Any) -> Any:
        _, (states, _) = self.lstm(self.embedding(tokens.long()))
        return self.dense(torch.hstack(tuple(states)))


class Transformer(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(20000, 64)
        self.blocks = nn.Sequential(*[
            nn.TransformerEncoderLayer(64, 4, 256, 0, layer_norm_eps=1e-3, batch_first=True)
            for _ in range(2)
        ])
        self.dense = nn.Linear(64, 1)
        nn.init.uniform_(self.embedding.weight, -0.05, 0.05)

    def forward(self, tokens: Any) -> Any:
        return self.dense(self.blocks(self.embedding(tokens.long())).mean(1))


class InvertedResidual(nn.Module):  # type: ignore[misc]
    def __init__(self, channels: int, filters: int, stride: int, expansion: int) -> None:
        super().__init__()
        wide = channels * expansion
        widen = [nn.Conv2d(channels, wide, 1), nn.ReLU6(inplace=True)] if expansion > 1 else []
        self.body = nn.Sequential(
            *widen, nn.Conv2d(wide, wide, 3, stride, 1, groups=wide), nn.ReLU6(inplace=True),
            nn.Conv2d(wide, filters, 1),
        )
        self.adds = channels == filters

    def forward(self, x: Any) -> Any:
        return self.body(x).add_(x) if self.adds else self.body(x)


def mobilenet_v2() -> Any:
    """With each normalisation folded into its convolution."""
    blocks: list[InvertedResidual] = []
    channels = 32
    stages = (16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)
    for filters, count, stride in stages:
        for block in range(count):
            expansion = 6 if blocks else 1
            blocks.append(InvertedResidual(channels, filters, 1 if block else stride, expansion))
            channels = filters
    return nn.Sequential(
        nn.Conv2d(3, 32, 3, 2, 1), nn.ReLU6(inplace=True), *blocks, nn.Conv2d(320, 1280, 1),
        nn.ReLU6(inplace=True), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(1280, 1000),
        nn.Softmax(1),
    ).to(memory_format=torch.channels_last)


class Residual(nn.Module):  # type: ignore[misc]
    def __init__(self, channels: int, filters: int) -> None:
        super().__init__()
        stride = filters // channels
        self.first = nn.Conv2d(channels, filters, 3, stride, 1)
        self.second = nn.Conv2d(filters, filters, 3, 1, 1)
        self.shortcut = nn.Identity() if stride == 1 else nn.Conv2d(channels, filters, 1, stride)

    def forward(self, x: Any) -> Any:
        return self.second(self.first(x).relu_()).add_(self.shortcut(x)).relu_()


def resnet_18() -> Any:
    """As it is for inference, with each normalisation folded into its convolution."""
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    return nn.Sequential(
        nn.Conv2d(3, 64, 7, 2, 3), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1),
        *map(Residual, widths, widths[1:]),
        nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000), nn.Softmax(1),
    ).to(memory_format=torch.channels_last)


def network(work: Workload) -> Any:
    if work.network == "dense":
        stack = [part for size in work.layers() for part in (nn.Linear(*size), nn.ReLU())][:-1]
        return nn.Sequential(*stack)
    if work.network == "bilstm":
        return BiLstm()
    if work.network == "transformer":
        return Transformer()
    stack = []
    for channels, filters in ((3, 32), (32, 32), (32, 64)):
        stack += [nn.Conv2d(channels, filters, 3), nn.ReLU(), nn.MaxPool2d(2)]
    stack += [nn.Flatten(), nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 1)]
    return nn.Sequential(*stack).to(memory_format=torch.channels_last)


def train(work: Workload) -> Call:
    """A bare loop with fused Adam and no data loader."""
    torch.manual_seed(1)
    device, untrained = DEVICES[work.device], network(work)
    # Keras's first weights, so that the two learn alike.
    for layer in untrained.modules():
        if isinstance(layer, (nn.Linear, nn.Conv2d)):
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.bias)

    def call(epoch_done: EpochDone) -> Outcome:
        x, y = torch.as_tensor(work.x).to(device), torch.as_tensor(work.y).to(device).long()
        model = deepcopy(untrained).to(device)
        optimizer = torch.optim.Adam(model.parameters(), fused=True)
        for _ in range(work.epochs):
            hits, losses = 0, []
            for rows in torch.randperm(len(x), device=device).split(work.batch_size):
                optimizer.zero_grad()
                batch, labels = x[rows], y[rows]
                logits = model(batch.permute(0, 3, 1, 2) if work.network == "cnn" else batch)
                if work.network == "dense":
                    loss = nn.functional.cross_entropy(logits, labels)
                    hits += (logits.argmax(1) == labels).sum()
                else:
                    loss = nn.BCEWithLogitsLoss()(logits[:, 0], labels.float())
                    hits += ((logits[:, 0] > 0) == labels).sum()
                loss.backward()
                losses.append(loss.detach())
                optimizer.step()
            outcome = Outcome(
                device_of(logits), float(hits) / len(x), float(torch.stack(losses).mean())
            )
            epoch_done()
        for weight, slots in optimizer.state.items():
            for values in (weight, *slots.values()):
                values.cpu()
        return outcome

    return call


def predict(work: Workload) -> Call:
    device, x = DEVICES[work.device], torch.as_tensor(work.x)
    if work.network in ("resnet", "mobilenet"):
        x = x.permute(0, 3, 1, 2)
        built = resnet_18() if work.network == "resnet" else mobilenet_v2()
    else:
        built = nn.Sequential(*[nn.Linear(x.shape[1], x.shape[1], bias=False)] * work.repeats)
        nn.init.xavier_uniform_(built[0].weight)
    # PyTorch's users keep the weights on the device between predictions.
    model = built.to(device)

    def call(epoch_done: EpochDone) -> Outcome:
        with torch.inference_mode():
            for _ in range(work.epochs):
                results = torch.cat([model(rows.to(device)) for rows in x.split(work.batch_size)])
                results.cpu()
                epoch_done()
        return Outcome(device_of(results))

    return call
