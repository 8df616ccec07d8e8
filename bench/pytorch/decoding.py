"""Loads a job's network and decodes with it."""

import torch

import lstm
import transformer
from common import DEVICE, ON_GPU, pad_sequences
from search import beam_search

NETWORKS = {"lstm": lstm.Network, "transformer": transformer.Network}


def load_network(job):
    sizes, objectives = job["architecture"], job["objectives"].values()
    flat = torch.from_file(job["weightsFile"], size=job["parameters"][-1]["end"])
    weights = {
        p["name"][2:]: flat[p["start"] : p["end"]].view(p["rows"], -1) for p in job["parameters"]
    }
    decoders = {"parser", *(o["decoder"] for o in objectives)}
    rate = max((o["dropout"]["source"] for o in objectives), default=0)
    return NETWORKS[sizes["model"]](sizes, weights, decoders, rate).to(DEVICE)


def flatten(batches):
    return [item for batch in batches for item in batch]


@torch.inference_mode()
def decode(network, corpus, search, dropout_rates):
    batches = corpus["batches"]
    penalties = corpus.get("penalties") or [[search["penalties"]]] * len(batches)
    if ON_GPU and batches:  # On a GPU, one large batch is fastest.
        batches = [flatten(batches)]
        penalties = [flatten(penalties)] if "penalties" in corpus else penalties
    forms = []
    for sources, batch_penalties in zip(batches, penalties):
        lengths = torch.tensor([len(source) for source in sources])
        decoder = network.create_incremental_decoder(pad_sequences(sources, search["end"]).to(DEVICE), lengths, dropout_rates)
        batch_penalties = torch.tensor(batch_penalties, dtype=torch.float32, device=DEVICE)
        forms += beam_search(decoder, len(sources), batch_penalties, search)
    return [forms[index] for index in corpus["inverseIndices"]]
