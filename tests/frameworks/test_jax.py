"""JAX's arrays as inputs, and `cubelet.jax.call`."""

from typing import NamedTuple

import numpy as np
import pytest

import cubelet as cb

jax = pytest.importorskip("jax")

import jax.numpy as jnp  # noqa: E402

from cubelet.jax import Output, Updated, call  # noqa: E402

modes = pytest.mark.parametrize("prepare", [lambda f: f, jax.jit], ids=["eager", "jit"])


@cb.kernel
def saxpy(a: float, x, y):
    y[cb.index()] += a * x[cb.index()]


def test_writing_a_jax_array_is_refused(jax_place):
    x = jnp.ones(4)
    for target in (x, cb.asarray(x)[:]):
        with pytest.raises(cb.LaunchError, match=r"y is a JAX array.*cubelet\.jax\.call"):
            saxpy.over(4)(2.0, x, target)
    with pytest.raises(cb.LaunchError, match=r"x is being traced.*cubelet\.jax\.call"):
        jax.jit(lambda x: saxpy.over(4)(2.0, x, x))(x)
    assert x.tolist() == [1] * 4
    deleted = x + 1
    deleted.delete()
    with pytest.raises(cb.LaunchError, match="deleted"):
        cb.asarray(deleted)


@modes
@pytest.mark.parametrize("dtype", [jnp.float32, cb.bf16])
def test_outputs_start_as_zeros_and_updates_as_copies(prepare, dtype, jax_place):
    @prepare
    def run(a, x):
        launch = saxpy.over(3)
        return call(launch, a, x, Output(4, dtype)), call(launch, a, y=Updated(x), x=x)

    x = jnp.arange(1, 5, dtype=dtype)
    for a in (2.0, 3.0, 4.0):
        new, updated = run(a, x)
        assert new.tolist() == [a, 2 * a, 3 * a, 0]
        assert updated.tolist() == [a + 1, 2 * a + 2, 3 * a + 3, 4]
        assert new.dtype == x.dtype and new.devices() == updated.devices() == x.devices()
    assert (x + 0).tolist() == [1, 2, 3, 4]


@modes
def test_a_function_may_launch_several_kernels_on_structs(prepare, jax_place):
    class Pair(NamedTuple):
        first: object
        second: object

    def twice(pair, weights, *, total, empty, mode):
        assert mode == "text" and total.device == jax_place
        saxpy.over(pair.first.shape)(1.0, weights, pair.first)
        saxpy.over(2)(2.0, pair.first[2:], pair.second)
        saxpy.over(1)(1.0, pair.second, total[None])

    @prepare
    def run(x):
        pair, weights = Pair(Updated(x), Output(2, float)), np.arange(4, dtype=np.float32)
        return call(
            twice, pair, weights, total=Output((), float), empty=Output(0, int), mode="text"
        )

    assert [each.tolist() for each in run(jnp.ones(4))] == [[1, 2, 3, 4], [6, 8], 6, []]


def test_scan_vmap_and_custom_vjp(jax_place):
    @jax.custom_vjp
    def triple(x):
        return call(saxpy.over(x.shape), 3.0, x, Output(x.shape, x.dtype))

    triple.defvjp(lambda x: (triple(x), None), lambda _, grad: (triple(grad),))
    x = jnp.arange(6.0).reshape(2, 3)
    np.testing.assert_array_equal(jax.vmap(triple)(x), 3 * x)
    np.testing.assert_array_equal(jax.lax.fori_loop(0, 3, lambda _, x: triple(x), x[0]), 27 * x[0])
    grad = jax.jit(jax.grad(lambda x: (triple(x) ** 2).sum()))(x[1])
    np.testing.assert_array_equal(grad, 18 * x[1])


@modes
def test_launches_keep_their_order_with_jaxs_own_work(prepare, jax_place):
    @cb.kernel
    def late_copy(x, out, rounds):
        value, state = x[cb.index()], cb.u32(cb.index())
        for _ in range(rounds):
            state = (state ^ (state >> 7)) * 1664525 + 1
        out[cb.index()] = max(value, cb.i32(state & 1))  # `value`, but only after the loop

    rounds = 2_000_000 if jax_place == "cuda" else 1000

    @prepare
    def run(x):
        slow = call(late_copy.over(64), x + 1, Output(64, jnp.int32), rounds)
        return call(late_copy.over(64), slow * 2, Output(64, jnp.int32), 0) + 1

    for value in (1, 2, 3):
        assert run(jnp.full(64, value, jnp.int32)).tolist() == [2 * value + 3] * 64


def test_mistakes_are_explained():
    with jax.default_device(jax.devices("cpu")[0]):
        x, out = jnp.ones(4), Output(4, float)
        with pytest.raises(cb.LaunchError, match="nothing to return"):
            call(saxpy.over(4), 2.0, x, x)
        with pytest.raises(cb.LaunchError, match=r"saxpy\.over"):
            call(saxpy, 2.0, x, out)
        with pytest.raises(cb.KernelError, match="out of bounds"):
            call(saxpy.over(5), 2.0, x, out)
        with pytest.raises(cb.LaunchError, match="y is a JAX array"):
            call(saxpy.over(4), 2.0, out, x)
        with pytest.raises(jax.errors.JaxRuntimeError, match="y is a JAX array"):
            jax.jit(lambda x: call(saxpy.over(4), 2.0, out, x))(x).block_until_ready()
        assert x.tolist() == [1] * 4


def test_a_result_varies_between_devices_as_its_inputs_do(script):
    printed = script(
        """
        import jax, jax.numpy as jnp
        from jax.sharding import Mesh, PartitionSpec
        from cubelet.jax import Output, call

        @cb.kernel
        def double(x, out):
            out[cb.index()] = 2 * x[cb.index()]

        def loss(weight, x):
            doubled = call(double.over(len(x)), x, Output(x.shape, x.dtype))
            return jax.lax.psum((weight * doubled).sum(), "d")

        whole, split = PartitionSpec(), PartitionSpec("d")
        mesh = Mesh(jax.devices(), ("d",))
        shared = jax.shard_map(loss, mesh=mesh, in_specs=(whole, split), out_specs=whole)
        print(jax.jit(jax.grad(shared))(1.0, jnp.arange(4.0)))
        """,
        JAX_PLATFORMS="cpu",
        JAX_NUM_CPU_DEVICES="2",
    )
    assert float(printed) == 12


def test_jaxs_types_are_dtypes():
    assert [cb.zeros(1, each).dtype for each in (jnp.bfloat16, jnp.int8)] == [cb.bf16, cb.i8]
