#!/usr/bin/env python3
"""Check ue against PyTorch on published models, in both directions.

usage: check_pytorch.py MODEL...

Each model must give PyTorch's token ids and hidden states for a text of over 1,000 tokens, or as many as it takes. Then
`ue train` makes a classifier and an entity model of it, which PyTorch must load whole and agree with.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers as hf

LONG_TEXT = " ".join(f"Sailor {number} rode the breeze clear of Zürich, then 東京 🙂." for number in range(70))
TOLERANCE = 1e-4


def cargo_run(target: str, *arguments: object) -> list[Any]:
    command = ["cargo", "run", "--quiet", "--release", target, "--", *map(str, arguments)]
    lines = subprocess.check_output(command, text=True).splitlines()
    return [json.loads(line) for line in lines if line.startswith("{")]


def check_hidden_states(name: str) -> None:
    """Deep models magnify rounding, so the yardstick is how far PyTorch's own f32 lies from its f64."""
    [ours] = cargo_run("--example=hidden_states", name, LONG_TEXT)
    batch = hf.AutoTokenizer.from_pretrained(name)(
        LONG_TEXT, truncation=True, max_length=len(ours["ids"]), return_tensors="pt"
    )
    model = hf.AutoModel.from_pretrained(name, dtype=torch.float32)
    theirs, exact = model(**batch)[0].flatten(), model.double()(**batch)[0].flatten()
    gap, own_gap = (float((states - exact).abs().max()) for states in (torch.tensor(ours["states"]), theirs))
    print(
        f"{name}: on {len(ours['ids'])} tokens, hidden states are {gap:.1e} from f64; PyTorch's f32 are {own_gap:.1e}"
    )
    assert ours["ids"] == batch["input_ids"][0].tolist() and gap < max(TOLERANCE, 4 * own_gap)


def check_bundle(name: str, folder: Path, tagger: bool) -> None:
    data, bundle = folder / "data.jsonl", folder / "bundle"
    texts = ["Anna left Zürich early.", "Is it raining?", "no", "Bob's parcel never came"]
    rows = [{"text": text, "label": [[0, 2, "X"]] if tagger else row % 2} for row, text in enumerate(texts)]
    data.write_text("".join(json.dumps(row) + "\n" for row in rows))
    cargo_run("--bin=ue", "train", data, "--model", name, "--out", bundle, "--epochs", 2)

    auto = hf.AutoModelForTokenClassification if tagger else hf.AutoModelForSequenceClassification
    model, loading = auto.from_pretrained(bundle, output_loading_info=True)
    tokenizer, gap = hf.AutoTokenizer.from_pretrained(bundle), 0.0
    for record in cargo_run("--bin=ue", "predict", bundle, data, "--scores", "--precision", "f32"):
        batch = tokenizer(" " * tagger + record["text"], return_tensors="pt")
        logits = model(**batch).logits[0]
        # The first word follows the start token.
        ours, theirs = (record["words"][0], logits[1]) if tagger else (record, logits)
        gap = max(gap, float((torch.tensor(ours["logits"]) - theirs).abs().max()))
    print(f"{name}: the logits of a {type(model).__name__} bundle differ by {gap:.1e}")
    assert gap < TOLERANCE and not loading["missing_keys"] and not loading["unexpected_keys"]


if __name__ == "__main__":
    hf.logging.set_verbosity_error()
    hf.logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    for model_name in sys.argv[1:]:
        check_hidden_states(model_name)
        for is_tagger in (False, True):
            with tempfile.TemporaryDirectory() as scratch:
                check_bundle(model_name, Path(scratch), is_tagger)
