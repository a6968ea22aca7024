"""PyTorch's tensors as the arguments of plain launches."""

import pytest

import cubelet as cb

torch = pytest.importorskip("torch")


@cb.kernel
def add(source, out):
    out[cb.index()] += source[cb.index()]


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: x[:], lambda x: cb.asarray(x)[:]])
def test_backward_refuses_a_saved_tensor_that_a_kernel_wrote(wrap, torch_place, general):
    launch = cb.kernel(add.__wrapped__).over(4)
    for _ in range(4):
        read, written = (torch.ones(4, device=torch_place, requires_grad=True) for _ in range(2))
        intact, spoilt = (read * read).sum(), (written * written).sum()
        launch(wrap(read), wrap(written))
        intact.backward()
        assert read.grad.tolist() == written.tolist() == [2] * 4
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            spoilt.backward()
    assert len(general) == 2


def test_a_shortcut_that_misses_changes_no_version():
    @cb.kernel
    def either(x, y, to_first: cb.Const[bool]):
        if to_first:
            x[0] = y[0]
        else:
            y[0] = x[0]

    x, y = torch.ones(1), torch.ones(1)
    for to_first in [False] * 3 + [True] * 3 + [False] * 2:
        either.over(1)(x, y, to_first)
    assert (x._version, y._version) == (3, 5)


def test_a_write_on_another_device_changes_the_version():
    x, y = torch.ones(4), torch.ones(4)
    with cb.use("check"):
        add.over(4)(x, y)
    assert (x._version, y._version) == (0, 1)


def test_each_replay_of_a_graph_changes_the_version():
    x, y = torch.ones(4), torch.ones(4)
    with cb.capture() as graph:
        add.over(4)(x, y)
    before = y._version
    graph.replay()
    assert (x._version, y._version, y.tolist()) == (0, before + 1, [2] * 4)


def test_parameters_and_inference_tensors_can_be_written(torch_place):
    weight = torch.nn.Parameter(torch.zeros(4, device=torch_place))
    with torch.inference_mode():
        step = torch.zeros(4, device=torch_place)
    for _ in range(4):
        add.over(4)(torch.ones_like(weight), step)
        add.over(4)(step, weight)
    (weight * weight).sum().backward()
    assert weight.is_leaf and weight.grad.tolist() == [20] * 4


@pytest.mark.parametrize("start", [0, 4])
@pytest.mark.parametrize("launches", [0, 3])
def test_freed_storage_is_an_error(start, launches, torch_place):
    launch = cb.kernel(add.__wrapped__).over(4)
    whole, other = torch.ones(8, device=torch_place), torch.ones(4, device=torch_place)
    part = whole[start : start + 4]
    wrapped = cb.asarray(part)
    for _ in range(launches):
        launch(part, other)
    whole.untyped_storage().resize_(0)
    for attempt in (lambda: launch(part, other), lambda: cb.asarray(part)):
        with pytest.raises(cb.LaunchError, match="storage has been freed"):
            attempt()
    with pytest.raises(cb.LaunchError, match="resized"):
        launch(wrapped, other)
    whole.untyped_storage().resize_(32)
    whole.fill_(10)
    launch(part, other)
    assert other.tolist() == [11 + launches] * 4


def test_a_fake_tensor_outside_an_operator_is_an_error():
    with torch._subclasses.FakeTensorMode(), pytest.raises(cb.LaunchError, match="operator"):
        add.over(4)(torch.ones(4), torch.ones(4))
