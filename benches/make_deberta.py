#!/usr/bin/env python3
"""Write a model with the layers of DeBERTa-v3-base, random weights and BERT's vocabulary, for timing only.

usage: make_deberta.py OUT
"""

import sys

import transformers as hf

tokenizer = hf.AutoTokenizer.from_pretrained("google-bert/bert-base-uncased")
size = dict(hidden_size=768, num_hidden_layers=12, num_attention_heads=12, intermediate_size=3072)
positions = dict(
    relative_attention=True, position_buckets=256, pos_att_type=["c2p", "p2c"], position_biased_input=False
)
config = hf.DebertaV2Config(
    vocab_size=len(tokenizer), norm_rel_ebd="layer_norm", share_att_key=True, **size, **positions
)
hf.AutoModel.from_config(config).save_pretrained(sys.argv[1])
tokenizer.save_pretrained(sys.argv[1])
