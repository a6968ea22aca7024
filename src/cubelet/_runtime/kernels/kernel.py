"""The `cb.kernel` decorator, the `Kernel` that it makes, and the `Launch` that runs one.

A launch first tries the native fast path, and otherwise takes the general path in `Launch._run`.
Modules that only a launch needs are imported by the first one, which keeps `import cubelet` quick.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from time import perf_counter
from typing import TYPE_CHECKING, Any, NoReturn, Unpack, overload

from cubelet._devices.protocol import Device
from cubelet._errors import CompileError, Error, LaunchError
from cubelet._float_mode import in_default_mode
from cubelet._frontend import Definition, load_source
from cubelet._ir.types import f32, f64, i32, i64
from cubelet._locks import translating, unforked
from cubelet._runtime.arguments import grid
from cubelet._runtime.arguments.fake_tensors import is_fake_call
from cubelet._runtime.execution import placement, scope
from cubelet._runtime.kernels.options import OptionKeywords, updated
from cubelet._runtime.kernels.reloading import follow_reloads
from cubelet._runtime.kernels.untraced import untraced
from cubelet._target import Options, Target
from cubelet._targets import target_named

if TYPE_CHECKING:
    from cubelet._compiled import CompiledKernel
    from cubelet._runtime.arguments.call import Call
    from cubelet._runtime.arguments.parameters import Parameters
    from cubelet._runtime.fast_launch.planning import Example
    from cubelet._runtime.kernels.specialisation import Specialisation
    from cubelet._signature import KnownSizes

Shape = int | Sequence[int]

_MAX_TABLES = 16
_TABLE_LAUNCHES = range(2, 10)
"""Launch counts at which a fast launch table is built. A first launch may be the only one."""
_TABLE_INTERVAL = 64
"""After those, one is built every so many launches, which bounds the waste if none is accepted."""
_MAX_ROW_SHAPES = 8
"""How many sets of short sizes a kernel is compiled for. Any others share its general code."""


def _forwarded(name: str) -> property:
    """An attribute of the kernel's function, which may be assigned as on a plain function."""

    def assign(kernel: Kernel, value: object) -> None:
        try:
            setattr(kernel.__wrapped__, name, value)
        except (TypeError, ValueError) as error:  # IPython would take these for "read-only"
            raise Error(f"Cannot set {kernel.__name__}.{name}: {error}.") from None

    return property(lambda kernel: getattr(kernel.__wrapped__, name), assign)


class Kernel:
    """A function that runs on a device: `k.over(shape)(...)` or `k[cube_count, cube_dim](...)`."""

    __name__: str
    __wrapped__: Callable[..., Any]
    __code__ = _forwarded("__code__")
    __defaults__ = _forwarded("__defaults__")
    __kwdefaults__ = _forwarded("__kwdefaults__")

    def __init__(self, definition: Definition, options: Options) -> None:
        self._variants: dict[frozenset[tuple[str, Any]], Kernel] = {}
        self._define(definition, options)
        follow_reloads(Kernel, Kernel._become)

    def _define(self, definition: Definition, options: Options) -> None:
        functools.update_wrapper(self, definition.function, updated=())
        self._definition = definition
        self._options = options
        self._forget()

    def _forget(self) -> None:
        self._fast_launch: Callable[..., bool] = _decline
        self._tables: list[tuple[bytes, Specialisation]] = []  # the newest table first
        self._specialisations: dict[object, Specialisation] = {}
        self._row_shapes: dict[object, set[KnownSizes]] = {}  # by the rest of the key
        self._known_parameters: Parameters | None = None

    def _become(self, new: Kernel) -> None:
        """Take a reloaded kernel's function and options. Variants keep the options they changed."""
        self._define(new._definition, new._options)
        for changes, variant in list(self._variants.items()):
            variant._become(new.with_options(**dict(changes)))

    def over(self, shape: Shape, /) -> Launch:
        """One unit for each index of `shape`, in any order."""
        return Launch(self, grid.over(shape))

    def __getitem__(self, count_and_dim: tuple[Shape, Shape], /) -> Launch:
        """`cube_count` cubes of `cube_dim` units. Each is an int or `(x, y, z)`."""
        return Launch(self, grid.cubes(count_and_dim))

    def with_options(self, **options: Unpack[OptionKeywords]) -> Kernel:
        """This kernel with some of the options of `cb.kernel` changed."""
        changed = updated(self._options, options)
        if changed == self._options:
            return self
        changes = frozenset(
            (name, value)
            for name in options
            if (value := getattr(changed, name)) != getattr(self._options, name)
        )
        return self._variants.get(changes) or self._variants.setdefault(
            changes, Kernel(self._definition, changed)
        )

    def __call__(self, /, *arguments: Any, **keywords: Any) -> NoReturn:
        name = self.__name__
        raise LaunchError(
            f"{name} is a kernel, so say how many units run it: {name}.over(n)(...) or "
            f"{name}[cube_count, cube_dim](...)."
        )

    def __iter__(self) -> NoReturn:
        raise TypeError("A kernel is not iterable.")

    def __reduce__(self) -> str | tuple[Any, ...]:
        with unforked():
            from cubelet._runtime.kernels import pickling

        return pickling.reduce(self)

    def __copy__(self) -> Kernel:
        return self

    def __deepcopy__(self, memo: object) -> Kernel:
        return self

    def _parts(self) -> tuple[Definition, Options]:
        """The arguments from which unpickling rebuilds this kernel."""
        return self._definition, self._options

    def __repr__(self) -> str:
        return f"<cubelet kernel {self.__name__}>"

    def _repr_html_(self) -> str:
        with unforked():
            from cubelet._display import kernel_as_html

        return kernel_as_html(self._definition, self._options)

    def _parameters(self) -> Parameters:
        """Made at the first launch, by when postponed annotations can be evaluated."""
        known = self._known_parameters
        if known is None or not known.is_current():
            with unforked():
                from cubelet._runtime.arguments.parameters import Parameters

            if known is not None:
                self._forget()
            definition = self._definition
            known = Parameters(definition.function, definition.annotations())
            self._known_parameters = known
        return known

    def _admit(self, key: object, sizes: KnownSizes) -> KnownSizes:
        """The short sizes to compile for, which are none once there have been too many."""
        admitted = self._row_shapes.setdefault(key, set())
        if len(admitted) < _MAX_ROW_SHAPES:
            admitted.add(sizes)
        return sizes if sizes in admitted else ()

    def _specialise(self, key: tuple[Any, ...], target: Target) -> Specialisation:
        with unforked():
            from cubelet._runtime.kernels.specialisation import Key, Specialisation

        return Specialisation(self._definition, self._options, Key(*key), target)

    def _add_table(self, example: Example) -> None:
        with unforked():
            from cubelet._runtime.fast_launch.dispatcher import launcher
            from cubelet._runtime.fast_launch.planning import table_for

        if (table := table_for(example)) is None:
            return
        in_use = set(self._specialisations.values())
        older = [pair for pair in self._tables if pair[1] in in_use]
        self._tables = [(table, example.specialisation), *older][:_MAX_TABLES]
        self._fast_launch = launcher(tuple(table for table, _ in self._tables))


def _decline(*launch: object) -> bool:
    return False


class Launch:
    """A kernel and a number of units. Call it with the kernel's arguments, as often as needed."""

    __slots__ = ("_grid", "_kernel")

    def __init__(self, kernel: Kernel, shape: grid.Grid) -> None:
        self._kernel = kernel
        self._grid = shape

    def __reduce__(self) -> tuple[Any, ...]:
        return Launch, (self._kernel, self._grid)

    def __call__(self, /, *arguments: Any, **keywords: Any) -> None:
        try:
            if not self._kernel._fast_launch(self._grid, arguments, keywords):
                self._run(arguments, keywords)
        except Error as error:
            _hide_frames(error)
            raise

    @untraced
    @in_default_mode
    def _run(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> None:
        """The general path, which defines what a launch accepts and does."""
        if is_fake_call(arguments, keywords):
            return
        kernel, (extents, _, units) = self._kernel, self._grid
        call, key = self._describe(arguments, keywords)
        home = placement.home(call.views, call.names)
        device = placement.runner(home)
        if not units:
            return
        sizes = call.short_sizes(self._grid, device.target)
        known = sizes and kernel._admit((key, device.device.name), sizes)
        key = *key, grid.gang_axis(self._grid, device.target), known
        place, started = (key, device.device.name), perf_counter()
        found = kernel._specialisations.get(place)
        if found is None or not found.is_current():
            with translating((kernel, place)):
                found = kernel._specialisations.get(place)
                if found is None or not found.is_current():
                    found = kernel._specialisations[place] = kernel._specialise(key, device.target)
        executable = found.prepare(call, device)
        if scope.current.get()[1]:
            seen, run = found.observed(executable, call, extents, device, home)
            seen.kernel, seen.grid, seen.executable = kernel, self._grid, executable
            seen.compile = functools.partial(self._compile, arguments, keywords)
            seen.compile_seconds = max(0.0, found.loaded_at - started)
            scope.announce(seen, run)
            return
        found.launches += 1
        found.run(executable.launch, call, extents, device, home)
        wants_table = found.launches in _TABLE_LAUNCHES or found.launches % _TABLE_INTERVAL == 0
        if wants_table and device.device.name == home and (entry := executable.entry()):
            with unforked():
                from cubelet._runtime.fast_launch.planning import Example

            given = self._grid, arguments, keywords, kernel._parameters()
            kernel._add_table(Example(*given, call, sizes, found, device, entry))

    def compile(
        self, /, *arguments: Any, target: str | Device | None = None, **keywords: Any
    ) -> CompiledKernel:
        """Compile for these arguments without running, by default for where they would run.

        `target` is a device, or one that needs none: `"sm_75"` and up, or `"wgsl"` for browsers.
        The result has `.ir` and `.code` as text, and `.stages`, the IR after each stage of passes.
        """
        try:
            return self._compile(arguments, keywords, target)
        except Error as error:
            _hide_frames(error)
            raise

    @untraced
    @in_default_mode
    def _compile(
        self, arguments: Sequence[Any], keywords: Mapping[str, Any], target: str | Device | None
    ) -> CompiledKernel:
        kernel = self._kernel
        call, key = self._describe(arguments, keywords)
        home = placement.home(call.views, call.names)
        chosen = placement.runner(home).target if target is None else target_named(target)
        key = *key, grid.gang_axis(self._grid, chosen), call.short_sizes(self._grid, chosen)
        return kernel._specialise(key, chosen).inspect(call)

    def _describe(
        self, arguments: Sequence[Any], keywords: Mapping[str, Any]
    ) -> tuple[Call, tuple[Any, ...]]:
        """The call, and the fields of its `Key` that do not depend on the target."""
        extents, cube_dim, units = self._grid
        options = self._kernel._options
        call, forms = self._kernel._parameters().describe(extents, arguments, keywords)
        too_wide = f"The launch has {units:,} units" if units >= 1 << 31 else call.too_wide
        if too_wide and options.int_bits == 32:
            raise LaunchError(f"{too_wide}, which is too much for int_bits=32. Drop that option.")
        int_type = i64 if too_wide or options.int_bits == 64 else i32
        is_double = options.float_bits == 64 if options.float_bits else call.has_f64
        return call, (forms, len(extents), cube_dim, int_type, f64 if is_double else f32)


def _hide_frames(error: Error) -> None:
    """A bare `raise` after this shows only the user's own frames."""
    error.__traceback__ = error.__cause__ = None
    error.__suppress_context__ = True


@overload
def kernel(function: Callable[..., Any], /, **options: Unpack[OptionKeywords]) -> Kernel: ...
@overload
def kernel(**options: Unpack[OptionKeywords]) -> Callable[[Callable[..., Any]], Kernel]: ...
def kernel(function: Any = None, /, **options: Unpack[OptionKeywords]) -> Any:
    """Make a function a kernel: `@cb.kernel`, or `@cb.kernel(checked=False)` with options.

    - `checked`: report out-of-bounds accesses and other faults as `KernelError`.
    - `precision`: where arithmetic on 16-bit floats rounds.
    - `contract`: fuse multiplications with additions.
    - `fast_math`: allow rewrites that change a float's last bits.
    - `int_bits`, `float_bits`: pin `int` or `float` to 32 or 64 bits, instead of sizing it for
      each launch.
    """
    try:
        chosen = updated(Options(), options)
        if function is None:
            return functools.partial(kernel, **options)
        if isinstance(function, Kernel):
            return function.with_options(**options)
        return Kernel(Definition(function), chosen)
    except Error as error:
        _hide_frames(error)
        raise


def from_source(text: str, name: str) -> Kernel:
    """Run `text` as a module, and give the kernel that it defines as `name`."""
    try:
        found = load_source(text, name)
        if not callable(found):
            raise CompileError(f"{name!r} is not a kernel or a function in the source.")
        return kernel(found)
    except CompileError as error:
        _hide_frames(error)
        raise
