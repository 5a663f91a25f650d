#!/usr/bin/env python3
"""Check `ue` against PyTorch on published models, in both directions.

usage: check_pytorch.py UE_BINARY MODEL...

For each model, `ue train` takes steps too small to change a weight. PyTorch must then load the bundle with nothing
missing and give the logits of `ue predict`; and it must give them too with the published encoder and tokenizer in place
of the bundle's. A tagger is checked the same way, on each word of one text, of over 1,000 tokens if the model takes that.
"""

import csv
import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers as hf

EXAMPLES = Path(__file__).resolve().parent.parent / "examples/support/messages.csv"
TOLERANCE = 1e-4


LONG_TEXT = " ".join(f"Sailor {number} rode the breeze clear of Zürich , and went home ." for number in range(80))


def text_gap(model: Any, tokenizer: Any, records: list[dict[str, Any]], limit: int) -> float:
    texts = [record["text"] for record in records]
    batch = tokenizer(texts, padding=True, truncation=True, max_length=limit, return_tensors="pt")
    return float((model(**batch).logits - torch.tensor([record["logits"] for record in records])).abs().max())


def word_gap(model: Any, tokenizer: Any, records: list[dict[str, Any]], limit: int) -> float:
    """The largest gap in the last record, whose words are whole tokens of its text."""
    batch = tokenizer(" " + records[-1]["text"], return_tensors="pt")
    words, logits = records[-1]["words"], model(**batch).logits[0]
    assert len(logits) <= limit
    print(f"  {len(words)} words in {len(logits)} tokens")
    # A byte-level vocabulary may give the space before a word to it, or a token of its own.
    firsts = [batch.char_to_token(word["start"]) or batch.char_to_token(word["start"] + 1) for word in words]
    return float((logits[firsts] - torch.tensor([word["logits"] for word in words])).abs().max())


def check(ue: str, name: str, folder: Path, tagger: bool) -> bool:
    data, bundle = folder / "data.jsonl", folder / "bundle"
    limit = min(hf.AutoConfig.from_pretrained(name).max_position_embeddings // 128 * 128, 2048)
    with open(EXAMPLES, encoding="utf-8") as source:
        rows: list[tuple[str, object]] = [(text, label) for text, label in list(csv.reader(source))[1:9]]
    rows.append((LONG_TEXT[: 2 * limit] if tagger and limit < 2048 else LONG_TEXT + " 東京 🙂" * (not tagger), "bug"))
    labelled = [{"text": text, "label": [[0, 2, "X"]] if tagger else label} for text, label in rows]
    data.write_text("".join(json.dumps(row) + "\n" for row in labelled))
    flags = ["--epochs", "1", "--learning-rate", "1e-30", "--max-tokens", str(limit)]
    subprocess.run(
        [ue, "train", str(data), "--model", name, "--out", str(bundle), *flags], check=True, capture_output=True
    )
    lines = subprocess.check_output([ue, "predict", str(bundle), str(data), "--scores", "--precision", "f32"])
    records = [json.loads(line) for line in lines.splitlines()]

    auto, gap = (
        (hf.AutoModelForTokenClassification, word_gap) if tagger else (hf.AutoModelForSequenceClassification, text_gap)
    )
    model, loading = auto.from_pretrained(bundle, output_loading_info=True)
    saved = gap(model.eval(), hf.AutoTokenizer.from_pretrained(bundle), records, limit)
    encoder = hf.AutoModel.from_pretrained(name, dtype=torch.float32).state_dict()
    model.base_model.load_state_dict({key: encoder[key] for key in model.base_model.state_dict()})
    published = gap(model, hf.AutoTokenizer.from_pretrained(name), records, limit)
    print(f"{type(model).__name__} of {name}: logits differ by {saved:.1e} (bundle), {published:.1e} (published)")
    return max(saved, published) < TOLERANCE and not loading["missing_keys"] and not loading["unexpected_keys"]


if __name__ == "__main__":
    hf.logging.set_verbosity_error()
    hf.logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    for model_name, is_tagger in itertools.product(sys.argv[2:], [False, True]):
        with tempfile.TemporaryDirectory() as scratch:
            if not check(sys.argv[1], model_name, Path(scratch), is_tagger):
                sys.exit(f"{model_name} does not match")
