"""A small training job with one trait, on the GPU if there is one.

It writes the time at which each step ended to the file in --times. A trouble begins after --calm
seconds. Under torchrun it is a job of several ranks.
"""

import argparse
import itertools
import json
import os
import time

import torch
import torch.distributed as dist
from torch import nn

HAS_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda", 0) if HAS_GPU else torch.device("cpu")
RANK = int(os.environ.get("RANK", 0))
# Traits whose model is so small that the GPU is done before Python has queued the next kernel.
SMALL = {"launches", "graphs", "python", "loader", "copies"}


class Sequences(torch.utils.data.IterableDataset):
    def __init__(self, shape, is_slow):
        self.shape, self.is_slow = shape, is_slow

    def augment(self):
        end = time.perf_counter() + 0.1
        while time.perf_counter() < end:
            sum(range(1000))

    def __iter__(self):
        while True:
            if self.is_slow:
                self.augment()
            yield torch.randint(256, self.shape)


class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.embed = nn.Embedding(256, width)
        self.mix = nn.Conv1d(width, width, 3, padding=1)
        layer = nn.TransformerEncoderLayer(width, 8, 4 * width, dropout=0.0, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 4, enable_nested_tensor=False)
        self.head = nn.Linear(width, 256)

    def forward(self, tokens):
        mixed = self.mix(self.embed(tokens).transpose(1, 2)).transpose(1, 2)
        logits = self.head(self.encoder(mixed))
        return nn.functional.cross_entropy(logits.flatten(0, 1), tokens.flatten())


def log_loss(loss):
    return loss.item()


def rank_candidates(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        sorted(range(500), key=str)


def upload(table):
    return table.to(DEVICE)


def await_stuck_kernel():
    torch.cuda._sleep(70_000_000_000)
    torch.cuda.synchronize()


def read_shard():
    time.sleep(35)


def look_up_label():
    return torch.zeros(4, device=DEVICE)[torch.tensor([9], device=DEVICE)].item()


def join_ranks():
    if HAS_GPU:
        # NCCL lets ranks share a GPU only if it takes them for different hosts.
        os.environ.update(NCCL_HOSTID=f"rank{RANK}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")
    dist.init_process_group("nccl" if HAS_GPU else "gloo")


def as_graph(step, tokens):
    """The step, replayed from a CUDA graph."""
    static = tokens.to(DEVICE)
    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        for _ in range(3):
            step(static)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step(static)

    def replay(batch):
        static.copy_(batch)
        graph.replay()
        return loss

    return replay


def train(options):
    trait = options.trait
    is_small = trait in SMALL or "RANK" in os.environ or not HAS_GPU
    shape, width = ((4, 32), 64) if is_small else ((32, 1024), 1024)
    model = Model(width).to(DEVICE, torch.bfloat16 if HAS_GPU else torch.float32)
    if "RANK" in os.environ:
        join_ranks()
        model = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, capturable=trait == "graphs")
    data = Sequences(shape, trait == "loader")
    loader = torch.utils.data.DataLoader(data, None, num_workers=2, pin_memory=HAS_GPU)
    table = torch.ones(64 << 20) if trait == "copies" else None

    def train_step(tokens):
        optimizer.zero_grad()
        loss = model(tokens)
        loss.backward()
        optimizer.step()
        return loss

    batches = iter(loader)
    step = as_graph(train_step, next(batches)) if trait == "graphs" else train_step
    ends = []
    for number in itertools.count(1):
        elapsed = ends[-1] - ends[0] if ends else 0
        if number > options.steps or elapsed > options.seconds:
            return ends
        with torch.cuda.nvtx.range("step") if HAS_GPU else torch.enable_grad():
            loss = step(next(batches).to(DEVICE, non_blocking=True))
            if trait in ("item", "slowdown") or "RANK" in os.environ:
                log_loss(loss)
            if trait == "copies":
                upload(table)
            if trait == "python" or (trait == "straggler" and RANK == 1):
                rank_candidates(0.05)
            if elapsed > options.calm:
                make_trouble(trait)
        ends.append(time.time())
        if number == 20:
            print("steady", flush=True)


def make_trouble(trait):
    if trait == "slowdown":
        rank_candidates(0.05)
    elif trait == "stuck-kernel":
        await_stuck_kernel()
    elif trait == "late-rank" and RANK == 1:
        read_shard()
    elif trait == "bad-index":
        look_up_label()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trait")
    parser.add_argument("--steps", type=int, default=10**9)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--calm", type=float, default=600)
    parser.add_argument("--times")
    options = parser.parse_args()
    ends = train(options)
    if HAS_GPU:
        torch.cuda.synchronize()
    if options.times:
        with open(options.times, "w") as file:
            json.dump(ends, file)
    if dist.is_initialized():
        dist.destroy_process_group()
    print("trained")


if __name__ == "__main__":
    main()
