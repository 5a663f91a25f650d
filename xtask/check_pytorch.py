#!/usr/bin/env python3
"""Check `ue` against PyTorch on published models, in both directions.

usage: check_pytorch.py UE_BINARY MODEL...

For each model, `ue train` takes steps too small to change a weight. PyTorch must then load the bundle with nothing
missing and give the logits of `ue predict`; and it must give them too with the published encoder and tokenizer in place
of the bundle's.
"""

import csv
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


def gap(model: Any, tokenizer: Any, records: list[dict[str, Any]]) -> float:
    with torch.inference_mode():
        batch = tokenizer([record["text"] for record in records], padding=True, truncation=True, return_tensors="pt")
        return float((model(**batch).logits - torch.tensor([record["logits"] for record in records])).abs().max())


def check(ue: str, name: str, folder: Path) -> bool:
    data, bundle = folder / "data.csv", folder / "bundle"
    with open(EXAMPLES, encoding="utf-8") as source, open(data, "w", encoding="utf-8") as sample:
        csv.writer(sample).writerows([*list(csv.reader(source))[:20], ["Où est 東京? 🙂 " * 150, "bug"]])
    train = [ue, "train", data, "--model", name, "--out", bundle, "--epochs", "1", "--learning-rate", "1e-30"]
    subprocess.run(list(map(str, train)), check=True, stdout=subprocess.DEVNULL)
    lines = subprocess.check_output([ue, "predict", str(bundle), str(data), "--scores", "--precision", "f32"])
    records = [json.loads(line) for line in lines.splitlines()]

    model, loading = hf.AutoModelForSequenceClassification.from_pretrained(bundle, output_loading_info=True)
    saved = gap(model.eval(), hf.AutoTokenizer.from_pretrained(bundle), records)
    encoder = hf.AutoModel.from_pretrained(name, dtype=torch.float32).state_dict()
    model.base_model.load_state_dict({key: encoder[key] for key in model.base_model.state_dict()})
    published = gap(model, hf.AutoTokenizer.from_pretrained(name, model_max_length=512), records)
    print(f"{name}: logits differ by {saved:.1e} from the bundle's and {published:.1e} from the published model's")
    return max(saved, published) < TOLERANCE and not loading["missing_keys"] and not loading["unexpected_keys"]


if __name__ == "__main__":
    hf.logging.set_verbosity_error()
    hf.logging.disable_progress_bar()
    for model_name in sys.argv[2:]:
        with tempfile.TemporaryDirectory() as scratch:
            if not check(sys.argv[1], model_name, Path(scratch)):
                sys.exit(f"{model_name} does not match")
