"""A histogram of data that is spread over processes: a kernel in each, then an all-reduce.

Gloo sums tensors on the CPU. With a GPU for each rank, use "nccl" and move the tensors there.
"""

import tempfile
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist
from torch.multiprocessing.spawn import spawn

import cubelet as cb

RANKS = 2
BINS = 8


@cb.kernel
def count(samples: cb.Array[cb.f32], counts: cb.Array[cb.i32]) -> None:
    cb.atomic.add(counts, int(samples[cb.index()] * BINS), 1)


def work(rank: int, meeting_point: str) -> None:
    dist.init_process_group("gloo", init_method=meeting_point, rank=rank, world_size=RANKS)
    everything = np.random.default_rng(0).random(100_001, np.float32)
    samples = torch.from_numpy(everything[rank::RANKS])
    counts = torch.zeros(BINS, dtype=torch.int32)

    count.over(len(samples))(samples, counts)
    dist.all_reduce(counts)

    np.testing.assert_array_equal(counts, np.histogram(everything, BINS, (0, 1))[0])
    if rank == 0:
        print(counts.tolist(), flush=True)
    dist.destroy_process_group()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        spawn(work, (Path(folder, "ranks").as_uri(),), RANKS)


if __name__ == "__main__":
    main()
