"""`cb.autotune`. A fake clock says which candidate is fastest."""

import dataclasses
import io
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import ml_dtypes
import numpy as np
import pytest

import cubelet as cb
from cubelet._tuning import search, store

REAL_MEASURE = search.measure
ran = []
"""The cost that each call of a tuned function claimed."""


def forget():
    """As in a new process."""
    store._found.clear()
    store._imported.clear()
    store._from_variable.cache_clear()
    store.changes += 1
    ran.clear()


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    def measure(device, work, streams):
        REAL_MEASURE(device, work, streams)
        return ran[-1]

    monkeypatch.setattr(search, "measure", measure)
    monkeypatch.setattr(search, "_MOST_RUNS", search._FEWEST_RUNS)
    for name in ("CUBELET_AUTOTUNE", "CUBELET_TUNING", "CUBELET_DEVICE"):
        monkeypatch.delenv(name, raising=False)
    forget()


@pytest.fixture
def disk(monkeypatch, tmp_path):
    monkeypatch.setenv("CUBELET_CACHE", "1")
    monkeypatch.setenv("CUBELET_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "tuning"


@cb.kernel
def scale(x, factor=2):
    x[cb.index() if x.ndim == 1 else (cb.index(0), cb.index(1))] *= factor


@cb.kernel
def scale_by_cubes(x):
    if cb.ABSOLUTE_POS < len(x):
        x[cb.ABSOLUTE_POS] *= 2


@cb.kernel
def invalid(x):
    x[0] = [].missing


def doubler(costs=(3, 1, 2), **options):
    @cb.autotune(cost=costs, **options)
    def double(x, *others, cost):
        ran.append(cost)
        scale.over(x.shape)(x)
        return cost

    return double


def ones(shape=8, dtype=np.float32):
    return np.ones(shape, dtype)


def searches(function, *arguments, **keywords):
    ran.clear()
    function(*arguments, **keywords)
    return len(ran) > 1


def test_the_fastest_is_used_and_doubles_once(device):
    double = doubler()
    for x in (ones(), cb.asarray(ones(16), device=device.name)):
        assert double(x) == double(x) == (3 if device.name == "check" else 1)
        assert (np.asarray(x) == 4).all()
    assert set(ran) == ({3} if device.name == "check" else {1, 2, 3})


def test_constants_shapes_and_kernels_are_searched_together():
    @cb.autotune(dim=[2048, 4, 8], kernel=[invalid, scale_by_cubes])
    def double(x, *, dim, kernel):
        ran.append(1 / dim)
        kernel[-(-len(x) // dim), dim](x)

    x = ones(10)
    assert double.choice(x) is None
    double(x)
    assert double.choice(x) == {"dim": 8, "kernel": scale_by_cubes}
    assert (x == 2).all()


def test_candidates_may_depend_on_the_arguments():
    @cb.autotune(lambda x, n, *, extra: [{"cost": n + extra + 1}, {"cost": n + extra}])
    def cheapest(x, n=5, *, extra=0, other=None, cost):
        ran.append(cost)
        return cost

    assert [cheapest(ones()), cheapest(x=ones(), n=7), cheapest(ones(), 5, extra=10)] == [5, 7, 15]
    assert not searches(cheapest, ones(), 5)


def test_candidates_that_are_spelled_alike_are_told_apart():
    @cb.autotune(cost=[lambda: 2, lambda: 1])
    def cheapest(*, cost):
        ran.append(cost())
        return cost()

    assert cheapest() == cheapest.choice()["cost"]() == 1


def test_what_has_a_search_of_its_own():
    double = doubler()
    assert searches(double, ones(100), 1.5, 100, "a")
    assert not searches(double, ones(128), 2.5, 65, "a")
    for x in (ones(129), ones(100, np.int32), ones(200)[::2], ones(101)[1:], ones((100, 1))):
        assert searches(double, x, 1.5, 100, "a")
    assert searches(double, ones(100), 1.5, 129, "a")
    assert searches(double, ones(100), 1.5, 100, "b")


def test_a_key_replaces_the_buckets_and_constants_are_exact():
    @cb.autotune(cost=[2, 1], key=lambda x, axis: x[0] > 0)
    def work(x, axis: cb.Const[int], *, cost):
        ran.append(cost)

    assert searches(work, ones(), 3)
    assert not searches(work, ones(1000), 3)
    assert searches(work, -ones(), 3)
    assert searches(work, ones(), 4)
    assert searches(work, ones(8, int), 3)


def test_a_keyword_pins_its_choice():
    @cb.autotune([{"a": 1, "b": 5}, {"a": 2, "b": 7}, {"a": 2, "b": 6}])
    def work(*, a, b):
        ran.append(b)
        return a, b

    assert not searches(work, a=9, b=9)
    assert [work(), work(a=2), work(b=7)] == [(1, 5), (2, 6), (2, 7)]
    assert [work(a=3), work(a=4)] == [(3, 5), (4, 5)]


def test_a_method_can_be_tuned():
    class Model:
        @cb.autotune(cost=[2, 1])
        def step(self, x, *, cost):
            ran.append(cost)
            return self, cost

    model = Model()
    assert model.step(ones()) == model.step(ones()) == (model, 1)


@pytest.mark.parametrize("on_demand", [False, True])
def test_if_none_fits_each_reason_is_given(on_demand):
    @cb.autotune(launch=[invalid.over(1), None], on_demand=on_demand)
    def work(x, *, launch):
        (launch or scale[1, 4096])(x)

    with pytest.raises(cb.LaunchError, match=r"(?s)No candidate of work.*missing.*None: .*4096"):
        work(ones())


@pytest.mark.parametrize("error", [cb.KernelError, ZeroDivisionError])
def test_other_errors_are_not_hidden(device, error):
    x, captured = ones(), cb.asarray(ones(), device=device.name)

    @cb.autotune(extra=[1, 0])
    def work(x, *, extra):
        scale.over(8)(captured)
        scale.over(8 + (extra if error is cb.KernelError else extra // 0))(x)

    with pytest.raises(error) as caught:
        work(x)
    if device.name != "check":
        assert "extra=1" in caught.value.__notes__[0]
        assert (x == 1).all() and (captured.numpy() == 1).all()


class Pair(NamedTuple):
    first: object
    second: object


@dataclasses.dataclass(frozen=True)
class Holder:
    pair: Pair


def test_copies_keep_strides_alignment_and_overlap():
    base, seen = np.arange(40, dtype=np.int16), set()
    frozen = base[3:9]
    frozen.flags.writeable = False

    @cb.autotune(cost=[2, 1])
    def work(holder, *, others, cost):
        ran.append(cost)
        first, second = holder.pair
        gap = first.ctypes.data - second.ctypes.data
        seen.add((first.strides, first.ctypes.data % 16, gap, second.flags.writeable, *second))
        assert others["same"][0] is first
        others["same"].append(None)
        others["complex"] *= 2
        scale.over(len(first))(first)
        first += 1

    first = base[31::-3]
    others = {"same": [first], "complex": ones(2, complex)}
    expected = base.copy()
    expected[31::-3] = expected[31::-3] * 2 + 1
    work(Holder(Pair(first, frozen)), others=others)
    assert len(seen) == 1 and len(ran) > 2
    assert (base == expected).all() and (others["complex"] == 2).all() and len(others["same"]) == 2


def test_writes_to_captured_arrays_are_undone(device):
    captured, starts = cb.asarray(ones(), device=device.name), set()

    @cb.autotune(cost=[2, 1])
    def work(*, cost):
        ran.append(cost)
        starts.add(captured.numpy().sum())
        scale.over(4)(captured[::2])
        scale.over(8)(captured)

    work()
    assert captured.numpy().tolist() == [4, 2] * 4 and starts == {8}


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_trials_get_tensors(place):
    torch = pytest.importorskip("torch")
    if place == "cuda" and not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")

    @cb.autotune(cost=[2, 1], compare=True)
    def work(x, weight, *, cost):
        ran.append(cost)
        assert x.stride() == (1, 6) and x.dtype == torch.bfloat16 and x.device.type == place
        scale.over(x.shape)(x)
        return x.add_(1) * weight

    x = torch.ones(4, 6, dtype=torch.bfloat16, device=place).T[1:]
    result = work(x, torch.ones(1, device=place, requires_grad=True))
    assert (x == 3).all() and result.requires_grad and ran[-1] == 1


def test_trials_get_cupy_arrays():
    cupy = pytest.importorskip("cupy")

    @cb.autotune(cost=[2, 1], compare=True)
    def work(x, *, cost):
        ran.append(cost)
        assert isinstance(x, cupy.ndarray) and x.strides == (-8,)
        scale.over(x.shape)(x)
        x += 1

    x = cupy.ones(8, cupy.float32)
    work(x[::-2])
    assert x.tolist() == [1, 3] * 4


def test_no_search_while_pytorch_captures():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    double, x, graph = doubler(), torch.ones(8, device="cuda"), torch.cuda.CUDAGraph()
    double(x, cost=3)
    with torch.cuda.graph(graph):
        assert double(x) == 3
    graph.replay()
    assert (x == 4).all() and double(x) == 1


def test_no_search_while_cubelet_captures():
    double, x = doubler(), ones()
    with cb.capture() as graph:
        assert double(x) == 3
    graph.replay()
    assert (x == 2).all() and ran == [3]
    assert double(x) == 1


def test_no_search_within_a_trial():
    inner, chosen = doubler(), []

    @cb.autotune(cost=[2, 1])
    def outer(x, *, cost):
        chosen.append(inner(x))
        ran.append(cost)

    outer(x := ones())
    assert set(chosen[:-1]) == {3} and chosen[-1] == 1 and (x == 2).all()


@pytest.mark.parametrize("where", ["argument", "captured", "returned"])
def test_candidates_that_disagree_are_named(where):
    captured = ones()

    def tuned(compare):
        @cb.autotune(factor=[2.0, 2.00001, 2.02], compare=compare)
        def work(x, *, factor):
            ran.append(factor)
            out = {"argument": x, "captured": captured, "returned": ones()}[where]
            scale.over(8)(out, factor)
            return (out,) if where == "returned" else None

        return work

    with pytest.raises(cb.Error, match=r"\(factor=2.0\) and \(factor=2.02\).*\[0\] is 2.0 and 2.0"):
        tuned(True)(x := ones())
    assert (x == 1).all() and (captured == 1).all()
    assert searches(tuned(0.1), x)


def test_integers_must_agree_exactly_and_nans_agree():
    x = np.array([np.nan, np.inf, 1], ml_dtypes.bfloat16)

    @cb.autotune(cost=[2, 1], compare=True)
    def work(x, exact, *, cost):
        ran.append(cost)
        scale.over(3)(x)
        return 10**9 + cost * exact

    assert work(x, False) == 10**9
    with pytest.raises(cb.Error, match="the return value is 1000000002 and 1000000001"):
        work(x, True)


def test_on_demand_and_the_switches(monkeypatch):
    library, eager = doubler(on_demand=True), doubler()
    assert library(ones()) == 3 and ran == [3]
    with cb.autotuning():
        assert library(ones()) == 1
    assert library(ones()) == 1
    with cb.autotuning(False):
        assert eager(ones(16)) == 3
    monkeypatch.setenv("CUBELET_AUTOTUNE", "0")
    with cb.autotuning():
        assert (eager(ones(16)), eager(ones())) == (3, 1)
    monkeypatch.setenv("CUBELET_AUTOTUNE", "1")
    assert library(ones(16)) == 1
    monkeypatch.setenv("CUBELET_AUTOTUNE", "yes")
    with pytest.raises(cb.Error, match="CUBELET_AUTOTUNE must be 0"):
        library(ones(32))


def test_without_a_search_the_first_that_fits_runs_once(device):
    @cb.autotune(kernel=[invalid, scale], on_demand=True)
    def work(x, *, kernel):
        kernel.over(len(x))(x)

    work(x := ones())
    assert (x == 2).all()


def test_without_a_search_a_late_misfit_never_writes_twice(device):
    x, captured = ones(), ones()

    @cb.autotune(kernel=[invalid, scale], on_demand=True)
    def work(x, *, kernel):
        x += 1
        scale.over(8)(captured)
        kernel.over(len(x))(x)

    if device.name == "check":
        work(x)
        assert (x == 4).all()
    else:
        with pytest.raises(cb.CompileError, match="already launched a kernel with kernel=invalid"):
            work(x)
    assert (captured == 2).all()


def test_a_result_that_does_not_fit_another_size_is_replaced():
    @cb.autotune(width=[1, 4])
    def double(x, *, width):
        ran.append(1 / width)
        scale.over(len(x) // width)(cb.as_vectors(x, width))
        return width

    assert (double(ones(8)), double(x := ones(7))) == (4, 1) and (x == 2).all()


def test_threads_share_a_search():
    double = doubler()
    with ThreadPoolExecutor(3) as pool:
        arrays = [ones() for _ in range(3)]
        assert len(set(pool.map(double, arrays))) == 1
    assert (np.array(arrays) == 2).all() and len(ran) <= 3 * (1 + search._MOST_RUNS) + 3


def test_progress_shows_only_on_a_terminal(monkeypatch):
    for is_terminal in (False, True):
        stream = io.StringIO()
        stream.isatty = lambda: is_terminal
        monkeypatch.setattr(sys, "stderr", stream)
        doubler()(ones(8 << is_terminal))
        assert ("Tuning double: 2 of 3 (cost=1)" in stream.getvalue()) == is_terminal
        assert bool(stream.getvalue()) == is_terminal


def test_results_last_while_they_are_candidates(disk, monkeypatch):
    doubler()(ones())
    forget()
    assert doubler([5, 1])(ones()) == 1 and ran == [1]
    assert doubler([5, 4])(ones()) == 4
    forget()
    (file,) = disk.glob("*/*.json")
    file.write_text("{")
    assert searches(doubler(), ones())
    forget()
    monkeypatch.setenv("CUBELET_CACHE", "0")
    assert searches(doubler(), ones()) and searches(doubler(), ones(99))
    assert list(disk.glob("*/*")) == [file]


def test_processes_share_the_cache(disk, tmp_path):
    program = """if True:
        import sys, numpy as np, cubelet as cb
        @cb.autotune(step=[1, 2])
        def work(x, *, step):
            x += step
        for power in range(int(sys.argv[1]), 8, 2):
            work(np.ones(2**power))
    """
    children = [subprocess.Popen([sys.executable, "-c", program, first]) for first in "014"]
    assert [child.wait(120) for child in children] == [0, 0, 0]
    cb.export_tuning(tmp_path / "all.json")
    results = json.loads((tmp_path / "all.json").read_text())["results"]
    assert len({each["arguments"] for each in results}) == 8


@pytest.fixture
def exported(tmp_path):
    double = doubler()
    double(ones())
    cb.export_tuning(path := tmp_path / "größen.json", double)
    forget()
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("by_variable", [False, True])
def test_results_can_be_shipped(exported, monkeypatch, encoding, by_variable):
    exported.write_text(exported.read_text(), encoding, newline="\r\n")
    double = doubler(on_demand=True)
    assert double(ones()) == 3
    if by_variable:
        monkeypatch.setenv("CUBELET_TUNING", f"{exported}{os.pathsep}")
    else:
        cb.import_tuning(exported)
    assert double(ones()) == 1


def test_an_export_adds_to_its_file(exported):
    document = json.loads(exported.read_text())
    (result,) = document["results"]
    assert document["version"] == 1 and result["choice"] == {"cost": 1}
    result["device"] = "cuda: another"
    exported.write_text(json.dumps(document))
    cb.import_tuning(exported)
    assert searches(doubler(), ones())
    store._imported.clear()
    cb.export_tuning(exported)
    assert len(json.loads(exported.read_text())["results"]) == 2


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "Upgrade Cubelet"),
        ("]\n}", "", "damaged.*line"),
        ('"choice"', '"chose"', 'result 1 has no valid "choice"'),
        ("cubelet tuning", "other", "not a file of tuning results"),
    ],
)
def test_a_bad_file_is_refused_and_kept(exported, old, new, message):
    exported.write_text(text := exported.read_text().replace(old, new))
    for action in (cb.import_tuning, cb.export_tuning):
        with pytest.raises(cb.Error, match=message):
            action(exported)
    assert exported.read_text() == text and not store._imported


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda f: cb.autotune(tiles=[1])(f), "'tiles' is tuned, so it must be a keyword-only"),
        (lambda f: cb.autotune(x=[1])(f), "keyword-only"),
        (lambda f: cb.autotune(tile=16)(f), "must be a list"),
        (lambda f: cb.autotune(tile=[])(f), "there are none"),
        (lambda f: cb.autotune(tile=range(10**12))(f), "there are more"),
        (lambda f: cb.autotune([16, 32])(f), "A candidate is a dict"),
        (lambda f: cb.autotune()(f), "either the choices"),
        (lambda f: cb.autotune(f)(ones()), "needs the choices"),
        (lambda f: cb.autotune(tile=[1])(scale), "plain function"),
        (lambda f: cb.autotune(tile=[1], key=["n"])(f), "key must be a function"),
        (lambda f: cb.import_tuning("no such file.json"), "cannot be read"),
    ],
)
def test_misuse_is_explained(misuse, message):
    with pytest.raises(cb.Error, match=message):
        misuse(lambda x, *, tile: None)


@pytest.mark.parametrize("writes_first", [False, True])
def test_a_warm_choice_that_does_not_fit_is_replaced_unless_it_has_written(writes_first):
    @cb.autotune(cost=[1, 2])
    def double(x, units, *, cost):
        ran.append(cost)
        if writes_first:
            scale.over(len(x))(x)
        scale_by_cubes[(1, units + 100) if cost == 1 else (units, 1)](x)
        return cost

    x = np.ones(8, np.float32)
    assert double(x, 900) == double(x, 900) == 1
    x[:] = 1
    if writes_first:
        with pytest.raises(cb.LaunchError, match="1100"):
            double(x, 1000)
    else:
        assert double(x, 1000) == 2
    assert (x == 2).all()


def test_a_tuned_method_tells_and_exports_its_choice(tmp_path):
    class Model:
        @cb.autotune(cost=[2, 1])
        def double(self, x, *, cost):
            ran.append(cost)
            scale.over(len(x))(x)

    model, x = Model(), np.ones(8, np.float32)
    model.double(x)
    assert model.double.choice(x) == {"cost": 1} and model.double.__name__ == "double"
    cb.export_tuning(tmp_path / "results.json", model.double)
    (result,) = json.loads((tmp_path / "results.json").read_bytes())["results"]
    assert result["choice"] == {"cost": 1}


def test_a_function_whose_call_runs_nothing_is_refused():
    def generator(*, cost):
        yield

    async def coroutine(*, cost):
        pass

    for function in (generator, coroutine):
        with pytest.raises(cb.Error, match="runs none of it"):
            cb.autotune(cost=[1, 2])(function)


def test_candidates_that_return_different_numpy_bools_disagree():
    @cb.autotune(limit=[0, 2], compare=True)
    def any_above(x, *, limit):
        ran.append(1)
        return (x > limit).any()

    with pytest.raises(cb.Error, match="disagree"):
        any_above(np.ones(4))


def test_an_argument_that_contains_itself_is_refused():
    @dataclasses.dataclass
    class Node:
        x: np.ndarray
        parent: object = None

    @cb.autotune(factor=[2])
    def double(node, *, factor):
        scale.over(4)(node.x, factor)

    node = Node(np.ones(4))
    node.parent = [node]
    with pytest.raises(cb.LaunchError, match="An argument of double contains itself"):
        double(node)
    assert (node.x == 1).all()
