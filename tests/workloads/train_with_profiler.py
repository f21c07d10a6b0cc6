"""Trains under torch.profiler, which writes two traces of three steps into the given folder."""

import sys

import torch
from torch import profiler

torch.set_num_threads(1)
model = torch.nn.Linear(256, 512)
optimizer = torch.optim.SGD(model.parameters(), 0.01)
with profiler.profile(
    schedule=profiler.schedule(wait=0, warmup=1, active=3, repeat=2),
    on_trace_ready=profiler.tensorboard_trace_handler(sys.argv[1], use_gzip=True),
    record_shapes=True,
    with_stack=True,
) as tracer:
    for _ in range(8):
        optimizer.zero_grad()
        model(torch.randn(64, 256)).square().mean().backward()
        optimizer.step()
        tracer.step()
