"""What random kernels found on WebGPU, shrunk. Every device must give the same answers."""

import numpy as np

import cubelet as cb


def test_votes_do_not_start_from_what_shared_memory_held(device):
    @device.kernel
    def litter(out):
        held = cb.shared(256, cb.i32)
        held[cb.UNIT_POS] = 1000 + cb.UNIT_POS
        cb.sync_cube()
        out[cb.ABSOLUTE_POS] = held[255 - cb.UNIT_POS]

    @device.kernel
    def vote(out):
        out[cb.ABSOLUTE_POS] = cb.sync_count(cb.UNIT_POS % 3 == 0)

    out = np.zeros(64 * 256, np.int32)
    litter[64, 256](out)
    vote[64, 256](out)
    assert (out == 86).all()
