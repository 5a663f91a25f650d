#!/usr/bin/env python3
"""The peer of quality.py: fine-tunes with PyTorch as a Python user would, and scores the test rows by softmax."""

import csv
import json
import random
import time
from pathlib import Path
from typing import Any

Row = tuple[tuple[str, ...], str]
BATCH = 32
HELD_OUT = 0.15
# Epochs and learning rate. Many classes need more of both.
RECIPES = {"banking77": (5, 3e-4), "clinc150": (4, 3e-4), "sst2": (3, 1e-4), "cola": (3, 1e-4), "mrpc": (3, 1e-4)}


def table(path: Path) -> list[list[str]]:
    with open(path, encoding="utf-8-sig", newline="") as file:
        is_tabbed = path.suffix == ".tsv"
        return list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE) if is_tabbed else csv.reader(file))


def load(data: Path, name: str, part: str) -> list[Row]:
    """SST-2's training rows are a tenth, drawn by the global generator."""
    if name == "banking77":
        return [((row[0],), row[1]) for row in table(data / f"banking77/{part}.csv")[1:]]
    if name == "clinc150":
        full = json.loads((data / "clinc150/data_full.json").read_text())
        return [((text,), label) for text, label in full[part] + (full["oos_test"] if part == "test" else [])]
    lines = table(data / name / ("train.tsv" if part == "train" else "dev.tsv"))
    if name == "sst2":
        rows: list[Row] = [((row[0],), row[1]) for row in lines[1:]]
        return random.sample(rows, len(rows) // 10) if part == "train" else rows
    if name == "cola":
        return [((row[3],), row[1]) for row in lines]
    return [((row[3], row[4]), row[0]) for row in lines[1:]]


def run(name: str, train: list[Row], test: list[Row], base: str, seed: int, threads: int) -> dict[str, Any]:
    """The seconds are those of the training loop alone."""
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer, get_linear_schedule_with_warmup

    torch.set_num_threads(threads)
    torch.manual_seed(seed)
    random.shuffle(train)
    labels, (epochs, rate) = sorted({label for _, label in train}), RECIPES[name]
    rows, tokenizer = train[int(len(train) * HELD_OUT) :], AutoTokenizer.from_pretrained(base)
    model = AutoModelForSequenceClassification.from_pretrained(base, num_labels=len(labels))

    def forward(batch: list[Row], **options: Any) -> Any:
        columns = map(list, zip(*(texts for texts, _ in batch), strict=True))
        tokens = tokenizer(*columns, padding=True, truncation=True, max_length=128, return_tensors="pt")
        with torch.autocast("cpu", torch.bfloat16):
            return model(**tokens, **options)

    steps, optimiser = epochs * -(-len(rows) // BATCH), torch.optim.AdamW(model.parameters(), rate, fused=True)
    schedule, start = get_linear_schedule_with_warmup(optimiser, steps // 10, steps), time.perf_counter()
    model.train()
    for _ in range(epochs):
        random.shuffle(rows)
        for at in range(0, len(rows), BATCH):
            batch = rows[at : at + BATCH]
            forward(batch, labels=torch.tensor([labels.index(label) for _, label in batch])).loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
    seconds = time.perf_counter() - start

    model.eval()
    with torch.inference_mode():
        logits = torch.cat([forward(test[at : at + 64]).logits for at in range(0, len(test), 64)]).double()
    wrong = [labels[best] != label for best, (_, label) in zip(logits.argmax(-1).tolist(), test, strict=True)]
    return {"seconds": seconds, "wrong": wrong, "sr": (1 - logits.softmax(-1).amax(-1)).tolist()}
