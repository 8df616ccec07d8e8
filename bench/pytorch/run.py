"""Runs jobs that bench/engines/pytorch-job.js wrote, and prints a line of JSON for each.

Usage: python run.py cpu|cuda [JOB.json], or with a job's path on each line of the input
"""

import copy
import json
import random
import resource
import sys
import time
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import nn

from common import DEVICE, NO_DROPOUT, ON_GPU, pad_sequences
from decoding import decode, flatten, load_network


class Batch(NamedTuple):
    words: torch.Tensor
    lengths: torch.Tensor
    inputs: torch.Tensor
    # The flat indices of `inputs` that are not padding, and the token after each.
    real: torch.Tensor
    targets: torch.Tensor


class Examples:
    """Examples padded in advance, so that building a batch takes only indexing."""

    def __init__(self, sources, targets, search):
        start, end = search["start"], search["end"]
        self.words = pad_sequences(sources, end)
        self.tokens = pad_sequences([[start, *target, end] for target in targets], end)
        self.lengths = torch.tensor([[len(s), len(t) + 1] for s, t in zip(sources, targets)])

    def get_microbatches(self, indices, max_size):
        if ON_GPU or len(indices) <= max_size:
            return [self.get_batch(indices)]
        ordered = sorted(indices, key=self.lengths[:, 1].tolist().__getitem__)
        return [self.get_batch(part) for part in split_evenly(ordered, -(-len(indices) // max_size))]

    def get_batch(self, indices):
        indices = torch.tensor(indices)
        lengths = self.lengths[indices]
        words, steps = lengths.amax(0).tolist()
        tokens = self.tokens[indices, : steps + 1]
        real = (torch.arange(steps) < lengths[:, 1:]).flatten().nonzero()[:, 0]
        parts = self.words[indices, :words], tokens[:, :-1], real, tokens[:, 1:].take(real)
        words, inputs, real, targets = (part.to(DEVICE, non_blocking=True) for part in parts)
        return Batch(words, lengths[:, 0].contiguous(), inputs, real, targets)


def split_evenly(items, count):
    return [items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)]


def bucket_by_length(targets, count):
    """Buckets by length as training/batching.ts does."""
    order = sorted(range(len(targets)), key=lambda i: (len(targets[i]) + 1) * random.uniform(1, 3))
    batches = split_evenly(order, count)
    random.shuffle(batches)
    return batches


def create_optimizer(parameters, beta2, beta1=None):
    if beta1 is None:
        return torch.optim.RMSprop(parameters, alpha=beta2, foreach=True)
    return torch.optim.Adam(parameters, betas=(beta1, beta2), fused=True)


def create_teacher(student, is_exported):
    """Unless it is exported, the teacher shares the student's encoder and auxiliary decoders."""
    shared = [] if is_exported else [student.source, student.encoder]
    if not is_exported:
        shared += [decoder for name, decoder in student.decoders.items() if name != "parser"]
    return copy.deepcopy(student, {id(module): module for module in shared})


class Trainer:
    def __init__(self, job):
        self.job = job
        self.student = self.exported = load_network(job)
        self.parameters = [p for p in self.student.parameters() if p.requires_grad]
        self.optimizer = create_optimizer(self.parameters, **job["optimizer"])
        if any("emaDecay" in update for epoch in job["epochs"] for update in epoch["updates"]):
            self.teacher = create_teacher(self.student, job["teacher"]["isExported"])
            pairs = zip(self.teacher.parameters(), self.student.parameters())
            self.ema_parameters, self.student_parameters = zip(*((t, s) for t, s in pairs if t is not s))
            self.exported = self.teacher if job["teacher"]["isExported"] else self.student
        self.examples = {
            name: Examples(o["sources"], o["targets"], job["search"])
            for name, o in job["objectives"].items()
            if o["sources"]
        }
        self.loss = torch.zeros((), device=DEVICE)

    def step(self, objective, microbatches, update):
        for batch in microbatches:
            logits = self.student(objective, batch)
            loss = F.cross_entropy(
                logits, batch.targets, reduction="sum", label_smoothing=objective["smoothing"]
            )
            (loss / objective["batchSize"]).backward()
            self.loss += loss.detach()
        nn.utils.clip_grad_value_(self.parameters, self.job["clip"], foreach=True)
        self.optimizer.param_groups[0]["lr"] = update["rate"]
        self.optimizer.step()
        self.optimizer.zero_grad()
        if "emaDecay" in update:
            with torch.no_grad():
                torch._foreach_lerp_(self.ema_parameters, self.student_parameters, 1 - update["emaDecay"])

    def generate_pseudo_labels(self, steps):
        corpus, search = self.job["corpus"], self.job["search"]
        labels = decode(self.teacher, corpus, search, self.job["teacher"]["dropout"])
        sources = flatten(corpus["batches"])
        pairs = [(sources[i], label) for i, label in zip(corpus["inverseIndices"], labels) if label]
        if not pairs:
            return None, [[]] * steps
        sources, targets = zip(*pairs)
        return Examples(sources, targets, search), bucket_by_length(targets, steps)

    def run_steps(self):
        """Yields before each step."""
        for epoch in self.job["epochs"]:
            objective = self.job["objectives"][epoch["objective"]]
            examples, batches = self.examples.get(epoch["objective"]), epoch.get("batches")
            if batches is None:
                examples, batches = self.generate_pseudo_labels(len(epoch["updates"]))
            for indices, update in zip(batches, epoch["updates"]):
                yield
                if indices:
                    self.step(objective, examples.get_microbatches(indices, self.student.microbatch_size), update)


def read_clock():
    if not ON_GPU:
        return time.process_time()
    torch.cuda.synchronize()
    return time.perf_counter()


def measure(job):
    """Measures as bench/engines/run-workload.js does."""
    trainer = Trainer(job)
    start = read_clock()
    for step, _ in enumerate(trainer.run_steps()):
        if step == job["warmUpSteps"]:
            start = read_clock()
    forms = decode(trainer.exported, job["test"], job["search"], NO_DROPOUT)
    tokens = job.get("tokens")
    return {
        "seconds": read_clock() - start,
        "loss": trainer.loss.item(),
        "forms": [" ".join(tokens[i] for i in form) for form in forms] if tokens else [],
        "kilobytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    }


for path in sys.argv[2:] or map(str.rstrip, sys.stdin):
    random.seed(1)
    torch.manual_seed(1)
    with open(path, encoding="utf8") as file:
        print(json.dumps(measure(json.load(file))), flush=True)
