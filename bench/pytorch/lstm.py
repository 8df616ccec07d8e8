"""The LSTM model of parser/models/, written for speed in PyTorch."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from common import ON_GPU, create_padding_bias, group_by_sentence, apply_dropout, gather_rows, create_embedding_tables


class Encoder(nn.Module):
    """Packed sequences suit cuDNN, but disable oneDNN's fused LSTM on a CPU. There, each direction
    is a separate LSTM over padded input, which is reversed for the backward direction.
    """

    def __init__(self, sizes, packed):
        super().__init__()
        self.packed = packed
        self.lstms = nn.ModuleList(
            nn.LSTM(
                sizes["embedding"], sizes["hidden"] // 2, batch_first=True, bidirectional=packed
            )
            for _ in range(1 if packed else 2)
        )

    def forward(self, table, words, lengths, dropout):
        """Returns the memory [batch, length, hidden], the padding bias and the final state."""
        batch, length = words.shape
        embedded = F.embedding(words, apply_dropout(table, dropout))
        positions = torch.arange(length, device=words.device)
        last = lengths.to(words.device, non_blocking=True)[:, None] - 1
        pad_bias = create_padding_bias(words, lengths)
        if self.packed:
            packed = pack_padded_sequence(embedded, lengths, batch_first=True, enforce_sorted=False)
            memory, (ends, _) = self.lstms[0](packed)
            return (
                pad_packed_sequence(memory, batch_first=True)[0],
                pad_bias,
                torch.cat(tuple(ends), 1),
            )
        starts = torch.arange(0, batch * length, length)[:, None]
        flipped = (starts + (last - positions) % length).flatten()
        forwards = self.lstms[0](embedded)[0]
        backwards = gather_rows(self.lstms[1](gather_rows(embedded, flipped).view_as(embedded))[0], flipped)
        backwards = backwards.view(forwards.shape)
        final_state = torch.cat([gather_rows(forwards, (starts + last).flatten()), backwards[:, 0]], 1)
        return torch.cat([forwards, backwards], 2), pad_bias, final_state

    def load(self, weights):
        for direction, lstm in enumerate([self.lstms[0], self.lstms[-1]]):
            parts = [
                weights[f"encoder.{name}"].flatten().chunk(2)[direction] for name in LSTM_PARTS
            ]
            load_lstm(lstm, parts, "_reverse" if self.packed and direction else "")


class Decoder(nn.Module):
    def __init__(self, sizes):
        super().__init__()
        self.lstm = nn.LSTM(sizes["embedding"], sizes["hidden"], batch_first=True)
        self.mix = nn.Linear(2 * sizes["hidden"], sizes["embedding"])
        self.output_bias = nn.Parameter(torch.empty(sizes["targetSize"]))

    def logits(self, states, context, table, dropout_rates):
        mixed = self.mix(apply_dropout(torch.cat([states, context], 1), dropout_rates["state"])).tanh()
        return F.linear(apply_dropout(mixed, dropout_rates["output"]), table, self.output_bias)

    def forward(self, encoding, table, batch, dropout_rates):
        """Padding is dropped before the output layers."""
        memory, pad_bias, final_state = encoding
        embedded = F.embedding(batch.inputs, apply_dropout(table, dropout_rates["target"]))
        states = self.lstm(embedded, (final_state[None], final_state[None]))[0]
        context = attend(states, memory, pad_bias)
        return self.logits(gather_rows(states, batch.real), gather_rows(context, batch.real), table, dropout_rates)

    def load(self, weights, name):
        load_lstm(self.lstm, [weights[f"{name}.trunk.{part}"] for part in LSTM_PARTS])
        readout = lambda part: weights[f"{name}.readout.{part}"]
        self.mix.weight.copy_(torch.cat([readout("state"), readout("context")], 1))
        self.mix.bias.copy_(readout("bias")[0])
        self.output_bias.copy_(readout("outputBias")[0])


class Network(nn.Module):
    # Batches are sorted by length and split into microbatches of this size, to reduce padding.
    microbatch_size = 64

    def __init__(self, sizes, weights, decoders, rate):
        super().__init__()
        self.source, self.target = create_embedding_tables(sizes, weights)
        self.encoder = Encoder(sizes, packed=ON_GPU)
        self.decoders = nn.ModuleDict({name: Decoder(sizes) for name in decoders})
        with torch.no_grad():
            self.encoder.load(weights)
            for name, decoder in self.decoders.items():
                decoder.load(weights, name)

    def forward(self, objective, batch):
        """Returns the logits of the non-padding tokens: [tokens, vocabulary]."""
        dropout_rates = objective["dropout"]
        with torch.set_grad_enabled(not objective["decoderOnly"]):
            encoding = self.encoder(self.source(), batch.words, batch.lengths, dropout_rates["source"])
        table = self.target().detach() if objective["decoderOnly"] else self.target()
        return self.decoders[objective["decoder"]](encoding, table, batch, dropout_rates)

    def create_incremental_decoder(self, words, lengths, dropout_rates):
        encoding = self.encoder(self.source(), words, lengths, dropout_rates["source"])
        return IncrementalDecoder(self.decoders["parser"], self.target(), encoding, dropout_rates)


class IncrementalDecoder:
    def __init__(self, decoder, table, encoding, dropout_rates):
        self.decoder, self.table, self.dropout_rates = decoder, table, dropout_rates
        self.memory, self.pad_bias, self.hidden = encoding
        self.cell = self.hidden
        self.projected = torch.addmm(decoder.lstm.bias_ih_l0, table, decoder.lstm.weight_ih_l0.T)
        self.recurrent = decoder.lstm.weight_hh_l0.T

    def logits(self, tokens, slots, sentence_count, slot_count):
        gates = self.projected.index_select(0, tokens).addmm_(self.hidden, self.recurrent)
        candidate = gates.chunk(4, 1)[2].tanh()
        i, f, _, o = gates.sigmoid_().chunk(4, 1)
        self.cell = (f * self.cell).addcmul_(i, candidate)
        self.hidden = self.cell.tanh().mul_(o)
        context = attend(group_by_sentence(self.hidden, slots, sentence_count, slot_count), self.memory, self.pad_bias)
        return self.decoder.logits(self.hidden, gather_rows(context, slots), self.table, self.dropout_rates)

    def select_sentences(self, kept):
        self.memory, self.pad_bias = (x.index_select(0, kept) for x in (self.memory, self.pad_bias))

    def reorder_cache(self, parents):
        self.hidden, self.cell = (x.index_select(0, parents) for x in (self.hidden, self.cell))


def attend(queries, memory, pad_bias):
    return torch.baddbmm(pad_bias, queries, memory.mT).softmax(2).bmm(memory)


LSTM_PARTS = ["input", "recurrent", "bias"]


def load_lstm(lstm, parts, suffix=""):
    for name, values in zip(["weight_ih", "weight_hh", "bias_ih"], parts):
        parameter = getattr(lstm, f"{name}_l0{suffix}")
        parameter.copy_(values.view_as(parameter))
    # setnet's LSTM has a single bias.
    getattr(lstm, f"bias_hh_l0{suffix}").zero_().requires_grad_(False)
