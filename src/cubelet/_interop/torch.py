"""The adapter for PyTorch's tensors, and what Cubelet asks of its streams, autograd and tracers."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from types import CodeType
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from cubelet._class_cache import per_class
from cubelet._devices.current_stream import capturing_streams
from cubelet._devices.launch_tables import UnsuitableError, warn_of_slow_launches
from cubelet._devices.view import HOST, MAX_ALIGNMENT, ArrayLayout, View, layout
from cubelet._errors import LaunchError
from cubelet._interop import dlpack
from cubelet._interop.common import (
    LOW_HALF,
    Adapter,
    cuda_device,
    is_subclass,
    refuse_dtype,
    refuse_rocm,
)
from cubelet._ir.types import Type
from cubelet._lang.dtypes import scalar_type
from cubelet._locks import unforked
from cubelet._versions import shortfall

if TYPE_CHECKING:
    from cubelet._devices.launch_tables.builder import ExampleArray, TableBuilder

USE_AN_OPERATOR = "Launch inside a cubelet.torch.operator, which PyTorch can trace."

_element = functools.cache(scalar_type)
_shortfall = functools.cache(functools.partial(shortfall, "torch"))


def is_supported() -> bool:
    """Whether this PyTorch is new enough for writes and operators. Reading works with any."""
    return _shortfall(str(sys.modules["torch"].__version__)) is None


def require_supported(work: str) -> None:
    if problem := _shortfall(str(sys.modules["torch"].__version__)):
        raise LaunchError(f"This PyTorch is too old for {work}. {problem}")


# Tensors


class TensorStorage:
    """Keeps a tensor's storage alive, since `set_` and `.data =` can detach the tensor from it."""

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor.detach()  # which shares its version counter
        self.storage = tensor.untyped_storage()
        self.address: int = self.storage.data_ptr()

    def bytes_for(self, view: View) -> int:
        """The size that the storage must keep. Resizes can shrink it at the same address."""
        return view.address + view.layout.high - self.address if view.layout.size else 0


@per_class
def is_tensor_type(kind: type) -> bool:
    return is_subclass(kind, "torch", "Tensor")


def adapter_for(kind: type) -> Adapter | None:
    if is_subclass(kind, "torch.fx", "Proxy"):
        return _ProxyAdapter()
    return _TensorAdapter() if is_tensor_type(kind) else None


def tensor_behind(view: View) -> Any:
    """The tensor that owns a view's memory, or None if it is not PyTorch's."""
    tensor = view.owner.tensor if isinstance(view.owner, TensorStorage) else view.owner
    return tensor if is_tensor_type(type(tensor)) else None


def device_of(tensor: Any, name: str) -> str:
    """Cubelet's name for the device of a tensor that may be fake. A meta one is on the host."""
    if tensor.device.type != "cuda":
        return HOST
    return refuse_rocm(name) if _is_rocm() else cuda_device(tensor.device.index or 0)


def _is_rocm() -> bool:
    """PyTorch's build for AMD's GPUs calls them `cuda` too."""
    return sys.modules["torch"].version.hip is not None


class _TensorAdapter(Adapter):
    library = "torch"

    def read(self, array: Any, name: str) -> View:
        element = _element(array.dtype) or refuse_dtype(array.dtype, name)
        if array.is_neg():
            raise LaunchError(f"{name} is a lazily negated tensor. Pass its .resolve_neg().")
        if is_fake(array):
            raise LaunchError(
                f"{name} is a meta or fake tensor, with no memory. Pass a real one, or launch "
                "inside a cubelet.torch.operator, which PyTorch can trace. An operator that calls "
                "cubelet.ops or cb.asarray needs its own register_fake."
            )
        try:
            address, width = array.data_ptr(), element.size
            shape = array.shape
            if shape and type(shape[0]) is not int:  # under torch.jit.trace, lengths are tensors
                shape = tuple(map(int, shape))
            found = _layout(element, shape, array.stride())
            storage = array.untyped_storage()
            room = storage.nbytes() - array.storage_offset() * width
            start = storage.data_ptr()
        except RuntimeError as error:
            if sys.modules["torch"]._C._functorch.is_functorch_wrapped_tensor(array):
                raise LaunchError(
                    f"{name} is being transformed by torch.func, so it has no memory of its own. "
                    f"{USE_AN_OPERATOR}"
                ) from None
            raise LaunchError(f"{name} must be a dense, strided tensor: {error}") from None
        if found.size and room < found.high:
            raise LaunchError(
                f"{name} is a tensor whose storage has been freed or shrunk, as by "
                "untyped_storage().resize_(0). Give it its memory back before the launch."
            )
        if found.size and not (address and start):
            raise LaunchError(
                f"{name} is a tensor with no memory of its own. Pass a dense, real one."
            )
        if array.is_cpu:
            return View(HOST, address, found, True, array)
        if not array.is_cuda:
            raise LaunchError(
                f"{name} is on {array.device}, a device that Cubelet does not have. "
                "Move it with .cpu() or .cuda()."
            )
        if _is_rocm():
            refuse_rocm(name)
        stream = sys.modules["torch"]._C._cuda_getCurrentRawStream
        return View(cuda_device(array.get_device()), address, found, True, array, stream)

    def hold(self, array: Any, name: str) -> View:
        view = self.read(array, name)
        view.owner = TensorStorage(array)
        return view

    def empty_like(self, array: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        return array.new_empty(shape, dtype=_torch_dtype(dtype))

    def convert(self, own: Any, like: Any) -> Any:
        return sys.modules["torch"].from_dlpack(own)

    def layout_key(self, array: Any) -> object:
        try:
            alignment = array.data_ptr() % MAX_ALIGNMENT
            return array.dtype, array.shape, array.stride(), alignment, array.device
        except RuntimeError:  # it is not a dense tensor
            return array.dtype, array.shape

    def add_steps(self, table: TableBuilder, array: ExampleArray) -> int:
        """They use DLPack's C exchange API, which is several times faster than attributes."""
        with unforked():
            from cubelet._interop.torch_layout import storage_path

        torch, source, tensor, view = sys.modules["torch"], array.source, array.value, array.view
        # Any other subclass may override the attributes that `read` uses.
        if type(tensor) not in (torch.Tensor, torch.nn.Parameter):
            raise UnsuitableError
        describe = _native_describer(tensor)
        if (path := storage_path(tensor, _inner_of)) is None:
            _warn_once("PyTorch's tensor object")
            raise UnsuitableError
        if view.layout.element.size == 1:  # DLPack gives narrower integers as those of 8 bits
            table.require_identity(table.attribute(source, "dtype"), tensor.dtype)
        table.require_identity(table.call(type(tensor).is_neg, source), False)
        address, device, rank, shape, strides = table.describe_tensor(source, describe)
        kind, ordinal = dlpack.device_of(view)
        table.require_bits(device, LOW_HALF if view.device == HOST else -1, ordinal << 32 | kind)
        table.require_bits(rank, -1, dlpack.rank_and_type(view))
        table.fill_from_words(array, address, shape, strides)
        bounds = table.require_layout(array, strides_in_bytes=False)
        table.require_room(array, bounds, path)  # it keeps its shape when its storage shrinks
        table.has_tensors = True
        if array.is_written:
            table.written_tensors.append(source)
        return bounds


@functools.lru_cache(maxsize=1024)
def _layout(element: Type, shape: tuple[int, ...], strides: tuple[int, ...]) -> ArrayLayout:
    """PyTorch counts strides in elements."""
    return layout(element, shape, tuple([stride * element.size for stride in strides]))


class _ProxyAdapter(Adapter):
    def read(self, array: Any, name: str) -> NoReturn:
        raise LaunchError(
            f"{name} is being traced by torch.fx, so it has no value. {USE_AN_OPERATOR}"
        )


@functools.cache
def _torch_dtype(dtype: np.dtype[Any]) -> Any:
    if (found := getattr(sys.modules["torch"], dtype.name, None)) is None:
        raise LaunchError(f"PyTorch has no dtype {dtype.name}. Pass a cb.asarray of the tensor.")
    return found


def _inner_of(tensor_or_storage: Any) -> int:
    return int(tensor_or_storage._cdata)


@functools.cache
def _warn_once(cause: str) -> None:
    warn_of_slow_launches(cause, "Launches on tensors")


_describers: dict[int, bool] = {}
"""Whether the C function at each address has described a tensor correctly."""


def _native_describer(tensor: Any) -> int:
    """The address of the C function that fills a `DLTensor`. The first tensor is its self-check."""
    exchange = getattr(sys.modules["torch"].Tensor, "__dlpack_c_exchange_api__", None)
    if exchange is None or not (function := dlpack.describer_in(exchange)):
        raise UnsuitableError
    if function not in _describers:
        try:
            found = dlpack.describe(function, tensor)
        except (BufferError, RuntimeError):  # which says nothing about other tensors
            raise UnsuitableError from None
        _describers[function] = found == (tensor.data_ptr(), tuple(tensor.shape))
        if not _describers[function]:
            _warn_once("PyTorch's DLPack C exchange API")
    if not _describers[function]:
        raise UnsuitableError
    return function


def add_write_steps(table: TableBuilder) -> None:
    """Check that nothing is tracing, and then tell autograd of each tensor that is written.

    These steps must follow all other guards, or a table that misses could mark a tensor as changed.
    """
    if not is_supported():
        raise UnsuitableError
    for probe, arguments, untraced in _tracer_probes():
        table.require_identity(table.call(probe, *map(table.fixed, arguments)), untraced)
    for source in table.written_tensors:
        table.call(version_incrementer(), table.tuple_of(source))


def is_importing_dlpack() -> bool:
    """Whether `torch.from_dlpack` is among the callers. DLPack does not name the consumer."""
    function = getattr(sys.modules.get("torch.utils.dlpack"), "from_dlpack", None)
    return function is not None and inspect.unwrap(function).__code__ in _running_code()


def _running_code() -> Iterator[CodeType]:
    frame = inspect.currentframe()
    while frame is not None:
        yield frame.f_code
        frame = frame.f_back


# Streams


def current_stream(ordinal: int) -> int | None:
    """PyTorch's current stream (zero for the default), or None without a PyTorch for NVIDIA."""
    cuda = sys.modules.get("torch.cuda")
    if cuda is None or _is_rocm():
        return None
    if not getattr(cuda, "_initialized", False):
        return 0
    stream: int = sys.modules["torch"]._C._cuda_getCurrentRawStream(ordinal)
    return stream


def is_capturing() -> bool:
    """Whether PyTorch is recording its current stream into a CUDA graph."""
    cuda = sys.modules.get("torch.cuda")
    return bool(
        cuda and getattr(cuda, "_initialized", False) and cuda.is_current_stream_capturing()
    )


def _capturing_stream(ordinal: int) -> int:
    """This runs for each launch on a GPU's `cb.Array`s, so the cheapest tests come first."""
    if not getattr(sys.modules.get("torch.cuda"), "_initialized", False):
        return 0
    stream: int = sys.modules["torch"]._C._cuda_getCurrentRawStream(ordinal)
    return stream if stream and is_capturing() and not _is_rocm() else 0


capturing_streams.append(_capturing_stream)


# Autograd


def version_incrementer() -> Callable[[tuple[Any, ...]], None]:
    """The function that marks tensors as changed, so that autograd refuses what it saved."""
    require_supported("a write to a tensor")
    function: Callable[[tuple[Any, ...]], None] = sys.modules["torch"]._C._increment_version
    return function


def version_of(tensor: Any) -> int:
    """How often a tensor has been changed in place."""
    return int(tensor._version)


def is_in_forward_mode() -> bool:
    """An `autograd.Function`, which has a derivative of its own, turns forward mode off."""
    forward_ad = sys.modules["torch.autograd.forward_ad"]
    return bool(forward_ad._current_level >= 0 and forward_ad._is_fwd_grad_enabled())


# Tracing


def is_fake(tensor: Any) -> bool:
    return bool(tensor.is_meta) or _is_fake_type(type(tensor))


@per_class
def _is_fake_type(kind: type) -> bool:
    return is_subclass(kind, "torch._subclasses", "FakeTensor")


def is_in_fake_function() -> bool:
    """Whether some thread may be in an operator's fake function. All threads share the context."""
    get_context = getattr(sys.modules.get("torch.library"), "get_ctx", None)
    try:
        return get_context is not None and get_context() is not None
    except RuntimeError:  # a fake function on meta tensors, which has no context
        return True


def is_compiler_loaded() -> bool:
    return "torch._dynamo" in sys.modules


def tracer() -> str | None:
    """The name of what is recording this thread's operations on real tensors into a graph."""
    torch = sys.modules["torch"]
    if _proxy_mode() is not None:
        return "make_fx or torch.export"
    if torch._C._is_tracing():
        # This tracer records an autograd.Function as a call to Python, launches and all.
        if torch.autograd.Function.apply.__code__ not in _running_code():
            return "torch.jit.trace"
    return None


def is_traced(tensor: Any) -> bool:
    """Whether a tensor is a variable of the graph that `tracer` records, and not a constant."""
    if tensor.requires_grad:  # training will change it
        return True
    if (mode := _proxy_mode()) is not None:
        return tensor in mode.tracer.tensor_tracker
    return bool(sys.modules["torch"]._C._get_value_trace(tensor).node().kind() != "prim::Constant")


def _tracer_probes() -> list[tuple[Callable[..., object], tuple[object, ...], object]]:
    """Cheap calls, with their arguments and the results that together rule out any tracer."""
    native = sys.modules["torch"]._C
    probes: list[tuple[Callable[..., object], tuple[object, ...], object]]
    probes = [(native._is_tracing, (), False), (native._len_torch_dispatch_stack, (), 0)]
    # Tracing ahead of the dispatcher always has a function mode, which is quicker to ask about.
    # So has `torch.set_default_device`, whose users get the exact test.
    if not native._len_torch_function_stack():
        return [*probes, (native._len_torch_function_stack, (), 0)]
    key = native.DispatchKey.PreDispatch
    return [*probes, (native._dispatch_tls_is_dispatch_key_included, (key,), False)]


def _proxy_mode() -> Any:
    get_mode = getattr(
        sys.modules.get("torch.fx.experimental.proxy_tensor"), "get_proxy_mode", None
    )
    return get_mode and get_mode()
