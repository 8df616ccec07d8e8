"""Helpers shared by the LSTM and the Transformer."""

import sys

import torch
import torch.nn.functional as F
from torch import nn

DEVICE = torch.device(sys.argv[1])
ON_GPU = DEVICE.type == "cuda"
NO_DROPOUT = {"source": 0, "target": 0, "state": 0, "output": 0}

torch.set_num_threads(1)
torch.set_flush_denormal(True)


def apply_dropout(x, rate):
    if rate == 0 or x.is_cuda:
        return F.dropout(x, rate)
    # On a CPU this is faster than F.dropout.
    return x * torch.rand_like(x).ge_(rate).mul_(1 / (1 - rate))


def gather_rows(x, index):
    """Selects rows of x [batch, length, width] by flat index."""
    return x.flatten(0, 1).index_select(0, index)


def pad_sequences(sequences, fill):
    max_length = max(map(len, sequences))
    return torch.tensor([s + [fill] * (max_length - len(s)) for s in sequences])


def create_padding_bias(words, lengths):
    """Returns [batch, 1, length]: 0 on tokens and -1e9 on padding."""
    positions = torch.arange(words.shape[1], device=words.device)
    return torch.where(positions >= lengths.to(words.device, non_blocking=True)[:, None], -1e9, 0.0)[:, None]


def group_by_sentence(x, slots, sentence_count, slot_count):
    """Scatters hypothesis rows to [sentence_count, slot_count, width]. Unused slots are zero."""
    if len(slots) < sentence_count * slot_count:
        x = x.new_zeros(sentence_count * slot_count, x.shape[1]).index_copy_(0, slots, x)
    return x.view(sentence_count, slot_count, -1)


class EmbeddingTable(nn.Module):
    """Source or target embeddings: a parameter, or sparse weighted sums of a shared one's rows."""

    def __init__(self, weight, features=None):
        super().__init__()
        self.weight = weight
        self.mix = None
        if features:
            entries = [(i, row, coefficient) for i, token_features in enumerate(features) for row, coefficient in token_features]
            *indices, coefficients = zip(*entries)
            size = (len(features), len(weight))
            self.mix = torch.sparse_coo_tensor(indices, coefficients, size, device=DEVICE).coalesce()

    def forward(self):
        return self.weight if self.mix is None else torch.sparse.mm(self.mix, self.weight)


def create_embedding_tables(sizes, weights):
    if "shared" not in sizes:
        return (EmbeddingTable(nn.Parameter(weights[side].clone())) for side in ("source", "target"))
    weight = nn.Parameter(weights["shared"].clone())
    return (EmbeddingTable(weight, sizes["shared"][side]) for side in ("source", "target"))
