"""Batched beam search with the pruning of parser/decoding/beam-search.ts. Only live hypotheses go
through the decoder, and finished sentences leave the batch."""

import torch

from common import DEVICE as device

NO_SCORE = -1e9


def beam_search(decoder, count, penalties, search):
    """Returns each sentence's best form, or [] if none ended. penalties: [1 or count, vocabulary].
    """
    width, end, margin = search["width"], search["end"], search["margin"]
    vocabulary, has_sentence_penalties = penalties.shape[1], len(penalties) > 1
    depth_changes = torch.tensor(search["depthChanges"], device=device)
    # Even rows hold the penalties at bracket depth 0, and odd rows those inside brackets.
    penalties = penalties.repeat_interleave(2, 0)
    penalties[0::2, depth_changes < 0] = NO_SCORE
    penalties[1::2, end] = NO_SCORE

    # Per unfinished sentence. `ended` holds the scores of its finished hypotheses, best first.
    sentences = torch.arange(count, device=device)
    ended = torch.full((count, search["count"]), NO_SCORE / 2, device=device)
    # Per live hypothesis. `slots` is its flat index in [unfinished sentences, slot_count].
    slot_count, slots = 1, sentences
    scores = torch.zeros(count, device=device)
    tokens = torch.full((count,), search["start"], device=device)
    depths = torch.zeros_like(tokens)
    history = tokens.new_empty(count, 0)
    forms = tokens.new_full((count, search["maxTokens"] + 1), end)

    for step in range(search["maxTokens"] + 1):
        sentence_count = len(sentences)
        penalty_rows = depths.sign() + 2 * sentences[slots // slot_count] if has_sentence_penalties else depths.sign()
        extended = (
            decoder.logits(tokens, slots, sentence_count, slot_count)
            .log_softmax(1)
            .add_(penalties.index_select(0, penalty_rows))
            .add_(scores[:, None])
        )

        # Top-k within each hypothesis, then within each sentence.
        row_scores, row_tokens = extended.topk(min(width, vocabulary), sorted=False)
        k = row_scores.shape[1]
        slot_scores = scores.new_full((sentence_count * slot_count, k), NO_SCORE).index_copy_(
            0, slots, row_scores
        )
        best, indices = slot_scores.view(sentence_count, -1).topk(k)
        row_of_slot = slots.new_zeros(sentence_count * slot_count).index_copy_(
            0, slots, torch.arange(len(slots), device=device)
        )
        parents = row_of_slot.view(sentence_count, slot_count).gather(1, indices // k)
        chosen = row_tokens.take(parents * k + indices % k)

        within_margin = best > torch.maximum(ended[:, -1], best[:, 0] - margin)[:, None]
        ends = chosen == end
        if step > 0 and ends.any():
            ending = best.masked_fill(~(within_margin & ends), NO_SCORE)
            score, index = ending.max(1)
            improved = (score > ended[:, 0]).nonzero()[:, 0]
            forms[sentences[improved], :step] = history[parents[improved, index[improved]]]
            forms[sentences[improved], step] = end
            ended = torch.cat([ended, ending], 1).topk(search["count"])[0]
        live = within_margin & ~ends & (best > ended[:, -1:])

        unfinished = live.any(1).nonzero()[:, 0]
        if len(unfinished) == 0:
            break
        if len(unfinished) < sentence_count:
            kept = (sentences, ended, live, best, parents, chosen)
            sentences, ended, live, best, parents, chosen = (
                x.index_select(0, unfinished) for x in kept
            )
            decoder.select_sentences(unfinished)
        slot_count, slots = k, live.flatten().nonzero()[:, 0]
        scores, parents, tokens = best.take(slots), parents.take(slots), chosen.take(slots)
        decoder.reorder_cache(parents)
        depths = depths.take(parents) + depth_changes.take(tokens)
        history = torch.cat([history.index_select(0, parents), tokens[:, None]], 1)
    return [form[: form.index(end)] for form in forms.tolist()]
