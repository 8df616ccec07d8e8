"""The Transformer of parser/models/: nn.Transformer, and a KV-cached decoder on its weights."""

import torch
import torch.nn.functional as F
from torch import nn

from common import DEVICE, create_padding_bias, group_by_sentence, apply_dropout, gather_rows, create_embedding_tables

MAX_LENGTH = 2048
attend = F.scaled_dot_product_attention


class Dropout(nn.Module):
    def __init__(self, rate):
        super().__init__()
        self.rate = rate

    def forward(self, x):
        return apply_dropout(x, self.rate if self.training else 0)


def create_sinusoids(width):
    columns = torch.arange(width)
    angles = torch.arange(MAX_LENGTH)[:, None] / 10000 ** ((columns - columns % 2) / width)
    return torch.where(columns % 2 == 0, angles.sin(), angles.cos()).to(DEVICE)


class Network(nn.Module):
    # Batches are sorted by length and split into microbatches of this size, to reduce padding.
    microbatch_size = 64

    def __init__(self, sizes, weights, decoders, rate):
        super().__init__()
        self.width, self.heads, layers = sizes["embedding"], sizes["heads"], sizes["layers"]
        self.source, self.target = create_embedding_tables(sizes, weights)
        self.positions = create_sinusoids(self.width)
        self.dropout = Dropout(rate)
        self.output_bias = nn.Parameter(weights["parser.readout.outputBias"][0].clone())
        self.stack = nn.Transformer(
            self.width, self.heads, layers, layers, sizes["hidden"], rate,
            batch_first=True, norm_first=True,
        )
        for module in list(self.stack.modules()):
            for name, child in module.named_children():
                if isinstance(child, nn.Dropout):
                    setattr(module, name, Dropout(rate))
        self.load(weights)

    def embed(self, table, ids):
        return self.dropout(F.embedding(ids, table) * self.width**0.5 + self.positions[: ids.shape[1]])

    def encode(self, words, lengths):
        bias = create_padding_bias(words, lengths)[:, 0]
        embedded = self.embed(self.source(), words)
        return self.stack.encoder(embedded, src_key_padding_mask=bias), bias

    def forward(self, objective, batch):
        """Returns the logits of the non-padding tokens: [tokens, vocabulary]."""
        memory, bias = self.encode(batch.words, batch.lengths)
        table = self.target()
        causal = nn.Transformer.generate_square_subsequent_mask(batch.inputs.shape[1], DEVICE)
        states = self.stack.decoder(
            self.embed(table, batch.inputs), memory, causal,
            memory_key_padding_mask=bias, tgt_is_causal=True,
        )
        return F.linear(gather_rows(states, batch.real), table, self.output_bias)

    def create_incremental_decoder(self, words, lengths, dropout_rates):
        return IncrementalDecoder(self.eval(), words, lengths)

    @torch.no_grad()
    def load(self, weights):
        def norm(module, name):
            module.weight.copy_(weights[f"{name}.gain"][0])
            module.bias.copy_(weights[f"{name}.shift"][0])

        def load_linear(module, name):
            module.weight.copy_(weights[name])
            module.bias.copy_(weights[f"{name}Bias"][0])

        def load_attention(module, layer_norm, name):
            parts = ["query", "key", "value"]
            module.in_proj_weight.copy_(torch.cat([weights[f"{name}.{p}"] for p in parts]))
            zeros = torch.zeros(1, self.width)
            module.in_proj_bias.copy_(torch.cat([weights.get(f"{name}.{p}Bias", zeros)[0] for p in parts]))
            load_linear(module.out_proj, f"{name}.out")
            norm(layer_norm, name)

        def load_feed_forward(layer, layer_norm, name):
            load_linear(layer.linear1, f"{name}.feed.in")
            load_linear(layer.linear2, f"{name}.feed.out")
            norm(layer_norm, f"{name}.feed")

        encoder, decoder = self.stack.encoder, self.stack.decoder
        for i, layer in enumerate(encoder.layers):
            load_attention(layer.self_attn, layer.norm1, f"encoder.{i}.self")
            load_feed_forward(layer, layer.norm2, f"encoder.{i}")
        for i, layer in enumerate(decoder.layers):
            reader = "parser.readout" if layer is decoder.layers[-1] else f"parser.trunk.{i}"
            load_attention(layer.self_attn, layer.norm1, f"parser.trunk.{i}.self")
            load_attention(layer.multihead_attn, layer.norm2, f"{reader}.source")
            load_feed_forward(layer, layer.norm3, reader)
        norm(encoder.norm, "encoder")
        norm(decoder.norm, "parser.readout")


class IncrementalDecoder:
    def __init__(self, network, words, lengths):
        self.network, self.table, self.position = network, network.target(), 0
        self.layers = network.stack.decoder.layers
        memory, bias = network.encode(words, lengths)
        self.bias = bias[:, None, None]
        width = network.width
        # Keys and values per layer: [2, sentences or hypotheses, heads, length, head width].
        self.cross_cache = [
            self.split_heads(F.linear(memory, a.in_proj_weight[width:], a.in_proj_bias[width:])).contiguous()
            for a in (layer.multihead_attn for layer in self.layers)
        ]
        self.cache = [None] * len(self.layers)
        self.parents = None

    def split_heads(self, x):
        """Reshapes [n, length, parts * width] to [parts, n, heads, length, head width]."""
        heads, width = self.network.heads, self.network.width
        return x.unflatten(2, (-1, heads, width // heads)).permute(2, 0, 3, 1, 4)

    def logits(self, tokens, slots, sentence_count, slot_count):
        network, width = self.network, self.network.width
        x = torch.add(network.positions[self.position], self.table[tokens], alpha=width**0.5)
        for i, layer in enumerate(self.layers):
            self_attention, source = layer.self_attn, layer.multihead_attn
            parts = self.split_heads(F.linear(layer.norm1(x), self_attention.in_proj_weight, self_attention.in_proj_bias)[:, None])
            # One copy reorders the cache by parent hypothesis and extends it by one position.
            cache = x.new_empty(2, len(x), network.heads, self.position + 1, parts.shape[-1])
            if self.position:
                torch.index_select(self.cache[i], 1, self.parents, out=cache[:, :, :, :-1])
            cache[:, :, :, -1:] = parts[1:]
            self.cache[i] = cache
            x += self_attention.out_proj(attend(parts[0], *cache).flatten(1))
            query = F.linear(layer.norm2(x), source.in_proj_weight[:width], source.in_proj_bias[:width])
            query = self.split_heads(group_by_sentence(query, slots, sentence_count, slot_count))[0]
            read = attend(query, *self.cross_cache[i], attn_mask=self.bias)
            x += source.out_proj(gather_rows(read.transpose(1, 2).flatten(2), slots))
            x += layer.linear2(layer.linear1(layer.norm3(x)).relu_())
        self.position += 1
        return F.linear(network.stack.decoder.norm(x), self.table, network.output_bias)

    def select_sentences(self, kept):
        self.bias = self.bias.index_select(0, kept)
        self.cross_cache = [read.index_select(1, kept) for read in self.cross_cache]

    def reorder_cache(self, parents):
        self.parents = parents
