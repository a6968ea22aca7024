"""`cubelet.torch.operator`."""

import copy
import pickle

import pytest

import cubelet as cb

torch = pytest.importorskip("torch")

from torch import Tensor  # noqa: E402
from torch._dynamo.testing import CompileCounterWithBackend  # noqa: E402

from cubelet.torch import operator  # noqa: E402


@cb.kernel
def multiply(x, y, factor, out):
    i = cb.index() if x.ndim == 1 else (cb.index(0), cb.index(1))
    out[i] = factor * x[i] * y[i]


@cb.kernel
def shift(x, step):
    i = cb.CUBE_POS * cb.CUBE_DIM + cb.UNIT_POS
    if i < len(x):
        x[i] += step


def product(x, y, factor=1.0):
    out = torch.empty_like(x)
    multiply.over(x.shape)(x, y, factor, out)
    return out


@operator
def square(x: Tensor, factor: float = 1.0) -> Tensor:
    return product(x, x, factor)


@square.backward
def _(grad, x, factor):
    return product(grad, x, 2 * factor)


@operator(name="cubelet_tests::pair")
def pair(x: Tensor, count: int, y: Tensor, bias: Tensor | None = None) -> tuple[Tensor, Tensor]:
    first = product(x, y, count)
    return first if bias is None else first + bias, product(y, y)


@pair.backward
def _(first, second: Tensor | None, x, y, count, needs_grad):
    for_y = product(first, x, count)
    if second is not None:
        for_y += product(second, y, 2.0)
    return product(first, y, count) if needs_grad[0] else None, for_y, first


@operator(mutates_args=["x"])
def shift_(x: Tensor, step: float) -> None:
    shift[(x.numel() + 31) // 32, 32](x, step)


@pytest.fixture(autouse=True)
def nothing_compiled():
    torch.compiler.reset()


def random(*shape, device="cpu", requires_grad=True):
    return torch.rand(shape, dtype=torch.float64, device=device, requires_grad=requires_grad)


def compiled(function, **options):
    return torch.compile(function, **{"backend": "aot_eager", "fullgraph": True, **options})


def test_opcheck(torch_place):
    x, y, bias = (random(5, 3, device=torch_place) for _ in range(3))
    cases = [
        (square, (x.T, 3.0)),
        (pair, (x, 2, y, bias)),
        (shift_, (random(40, device=torch_place, requires_grad=False), 1.5)),
    ]
    for each, arguments in cases:
        assert set(torch.library.opcheck(each, arguments).values()) == {"SUCCESS"}


def test_gradcheck(torch_place):
    x, y, bias = (random(2, 3, device=torch_place) for _ in range(3))
    assert torch.autograd.gradcheck(square, (x,))
    assert torch.autograd.gradcheck(square, (x, 0.1))
    assert torch.autograd.gradcheck(pair, (x, 3, y, bias))
    assert torch.autograd.gradcheck(pair, (x.detach(), 3, y))


@pytest.mark.parametrize("prepare", [lambda function: function, compiled])
def test_gradients_arrive_contiguous_or_as_none_if_that_is_allowed(prepare):
    seen = []

    @operator
    def three(x: Tensor, *, factor: float = 1.0) -> tuple[Tensor, Tensor, Tensor]:
        return product(x, x, factor), x.exp(), x.argmax()

    @three.backward
    def _(squared: Tensor | None, raised, position, x, factor, output):
        seen.append((squared is None, raised.is_contiguous()))
        total = product(raised, output[1])
        return total if squared is None else total + product(squared, x, 2 * factor)

    x = random(2, 3)
    prepare(lambda x: three(x)[1].T.sum())(x).backward()
    torch.testing.assert_close(x.grad, x.exp())
    assert set(seen) == {(True, True)}
    (grad,) = torch.autograd.grad(prepare(lambda x: three(x, factor=4.0)[0].sum())(x), x)
    torch.testing.assert_close(grad, 8 * x)


def test_only_what_backward_names_is_saved():
    @operator
    def exponential(x: Tensor) -> Tensor:
        return x.exp()

    exponential.backward(lambda grad, output: product(grad, output))
    x = random(3)
    result = exponential(x)
    assert [each.data_ptr() for each in result.grad_fn.saved_tensors] == [result.data_ptr()]
    assert torch.autograd.gradcheck(exponential, (x,))


def test_one_graph_serves_every_size():
    def model(x, y, offset):
        moved = offset.clone()
        shift_(moved, 2.0)
        first, second = pair(square(x, 3.0), x.shape[0], y)
        return (first + second * moved).sum()

    counter = CompileCounterWithBackend("aot_eager")
    fast = compiled(model, backend=counter, dynamic=True)
    for shape in [(5, 3), (7, 40), (33, 70)]:
        x, y, offset = random(*shape), random(*shape), random(shape[1], requires_grad=False)
        found = fast(x, y, offset)
        wanted = (3 * len(x) * x * x * y + y * y * (offset + 2)).sum()
        torch.testing.assert_close(found, wanted)
        torch.testing.assert_close(*(torch.autograd.grad(each, (x, y)) for each in (found, wanted)))
    assert counter.frame_count == 1


def test_a_compiled_operator_in_place_changes_the_callers_tensor():
    x = torch.zeros(40)
    compiled(lambda x: shift_(x[::2], 1.5))(x)
    assert x.tolist() == [1.5, 0] * 20


def test_an_operator_may_call_a_tuned_function():
    @cb.autotune(dim=[32, 64])
    def tuned(x, *, dim):
        shift[(x.shape[0] + dim - 1) // dim, dim](x, 1.0)

    @operator
    def successor(x: Tensor) -> Tensor:
        out = x.clone()
        tuned(out)
        return out

    assert compiled(lambda x: successor(x), dynamic=True)(torch.ones(70)).tolist() == [2] * 70


def test_meta_tensors_and_export():
    assert square(torch.empty(3, 2, device="meta")).shape == (3, 2)

    class Model(torch.nn.Module):
        def forward(self, x):
            return square(x, 2.0)

    exported = torch.export.export(
        Model(), (torch.ones(4),), dynamic_shapes=[{0: torch.export.Dim("n")}]
    )
    assert exported.module()(torch.full((9,), 3.0)).tolist() == [18] * 9


def test_real_tensors_are_launched_on_while_pytorch_traces():
    real = torch.zeros(4).numpy()

    @operator
    def traced(x: Tensor) -> Tensor:
        shift[1, 4](real, 1.0)  # as another thread might at this moment
        return product(x, x)

    traced(torch.empty(3, device="meta"))
    assert real.tolist() == [1] * 4


@pytest.mark.parametrize("name", [None, "cubelet_tests::redefined"])
def test_redefinition_takes_effect(name):
    def define(factor):
        @operator(name=name)
        def größe(x: Tensor) -> Tensor:
            return product(x, x, factor)

        größe.backward(lambda grad, x: product(grad, x, 2 * factor))
        return größe

    x, model = torch.ones(2, requires_grad=True), compiled(lambda x: current(x).sum())
    earlier = []
    for factor in (2.0, 3.0):
        current = define(factor)
        earlier.append(current)
        for result in (current(x).sum(), model(x)):
            assert result.item() == 2 * factor
            assert torch.autograd.grad(result, x)[0].tolist() == [2 * factor] * 2
    current.backward(lambda grad, x: product(grad, x, 7.0))
    for result in (current(x).sum(), model(x)):
        assert torch.autograd.grad(result, x)[0].tolist() == [7, 7]
    current.backward(lambda grad: grad)
    assert torch.autograd.grad(current(x).sum(), x)[0].tolist() == [1, 1]
    if name is None:
        assert earlier[0](x).tolist() == [2, 2]


def test_mistakes_are_explained():
    def copy(x: Tensor) -> Tensor:
        return x.clone()

    def overwrite(x: Tensor) -> Tensor:
        shift[1, 32](x, 1.0)
        return x.clone()

    def gather(xs: list[Tensor]) -> Tensor:
        return xs[0].clone()

    def differentiate(backward):
        defined = operator(copy)
        defined.backward(backward)
        defined(random(2)).sum().backward()

    mistakes = {
        "plain function": lambda: operator(multiply),
        "library::operator": lambda: operator(copy, name="copy"),
        "type annotation": lambda: operator(lambda x: x),
        "mutates_args": lambda: operator(overwrite)(torch.ones(2)),
        "works in place": lambda: shift_.backward(lambda: None),
        "register_autograd": lambda: operator(gather).backward(lambda grad: None),
        r"any of output, needs_grad, x, not \(grad, y\)": lambda: differentiate(lambda grad, y: y),
        r"1 gradient\(s\)": lambda: differentiate(lambda x, grad: grad),
        r"for each of \(x\)": lambda: differentiate(lambda grad: (grad, None)),
        "wrote to one": lambda: differentiate(lambda grad: overwrite(grad)),
    }
    for message, attempt in mistakes.items():
        with pytest.raises(cb.Error, match=message):
            attempt()


def test_forward_and_backward_in_a_cuda_graph(torch_gpu):
    def step():
        result = square(x, 3.0)
        return result.detach(), torch.autograd.grad(result.sum(), x)[0]

    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(side):
        x = random(100, device="cuda")
        step()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph, stream=side):
        result, grad = step()
    for value in (2, 5):
        x.detach().fill_(value)
        graph.replay()
        assert (result.tolist(), grad.tolist()) == ([3 * value**2] * 100, [6 * value] * 100)


def test_inductor_with_its_cuda_graphs(torch_gpu):
    def model(x):
        return (square(x + 1, 3.0) * 2).sum()

    fast = compiled(model, backend="inductor", mode="reduce-overhead")
    for _ in range(4):
        torch.compiler.cudagraph_mark_step_begin()
        x = random(100, device="cuda")
        fast(x).backward()
        torch.testing.assert_close(x.grad, 12 * (x + 1))


@pytest.mark.filterwarnings("ignore:Dynamo")
@pytest.mark.parametrize("is_tuned", [False, True])
def test_a_plain_launch_is_a_graph_break(is_tuned):
    steps = cb.table([1.0, 2.0])

    @cb.kernel
    def grow(x):
        i = cb.index()
        x[i] = cb.exp(x[i]) + steps[i % 2] + cb.f16(0.1) * 3

    def launch(x, *, unused=None):
        grow.over(len(x))(x)

    if is_tuned:
        launch = cb.autotune(unused=[0, 1])(launch)

    def model(x):
        y = x.sin()
        launch(y)
        return y + 1

    compiled = torch.compile(model, backend="aot_eager")
    for length in (4, 4, 4, 5, 6):
        x = torch.rand(length)
        assert torch.equal(compiled(x), model(x))


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_forward_mode_is_refused_rather_than_zero():
    class Square(torch.autograd.Function):
        @staticmethod
        def forward(x):
            return square(x)

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.save_for_forward(*inputs)

        @staticmethod
        def jvp(ctx, tangent):
            return 2 * ctx.saved_tensors[0] * tangent

    x = torch.arange(3.0)
    with pytest.raises(cb.Error, match="square has no forward-mode"):
        torch.func.jvp(square, (x,), (x,))
    assert torch.func.jvp(Square.apply, (x,), (x,))[1].tolist() == [0, 2, 8]


def test_a_parameter_that_pytorch_cannot_name_is_refused():
    def scaled(x: Tensor, größe: float) -> Tensor:
        return x * größe

    with pytest.raises(cb.Error, match="Rename größe"):
        operator(scaled)


def test_an_operator_may_ask_for_its_device(torch_place):
    @operator
    def planes(x: Tensor) -> Tensor:
        assert cb.device_for(x) == torch_place
        return x.new_zeros(cb.device_for(x).plane_dim)

    assert compiled(lambda x: planes(x))(torch.ones(2, device=torch_place)).shape == (32,)


def test_a_module_that_holds_an_operator_is_copied_and_saved():
    module = torch.nn.Identity()
    module.activation = square
    assert (
        copy.deepcopy(module).activation is pickle.loads(pickle.dumps(module)).activation is square
    )
    assert square.__name__ == "square"
    assert compiled(lambda x: module.activation(x))(torch.full((1,), 3.0)).item() == 9


def test_a_trial_has_a_copy_of_a_parameters_gradient(torch_place):
    @cb.autotune(dim=[32, 64])
    def step(parameter, *, dim):
        shift[1, dim](parameter.grad, 1.0)
        multiply.over(len(parameter))(parameter, parameter.grad, 1.0, parameter)

    parameter = torch.nn.Parameter(torch.ones(4, device=torch_place))
    parameter.grad = torch.ones_like(parameter)
    step(parameter)
    assert parameter.tolist() == parameter.grad.tolist() == [2] * 4
