"""Code for processors and systems other than this one."""

import re

import numpy as np
import pytest

import cubelet as cb
from cubelet._codegen.llvm import toolchain
from cubelet._codegen.llvm.binding import llvm
from cubelet._devices.launch_tables.steps import launcher_source
from cubelet._native import jit
from cubelet._runtime.fast_launch import dispatcher
from cubelet._targets.cpu.device import atomic_launch, pool
from cubelet._targets.cpu.device.entry import run_on_cpu
from cubelet._targets.cuda.device.entry import run_on_gpu
from support.processors import PROCESSORS
from support.stages import stage

needs_jit_link = pytest.mark.skipif(not toolchain.host().has_jit_link, reason="needs JITLink")
ROUNDINGS = "floor", "ceil", "trunc", "rint"


@pytest.fixture
def processor(request, monkeypatch):
    monkeypatch.setattr(toolchain, "host", lambda: PROCESSORS[request.param])
    return PROCESSORS[request.param]


def positive_sums(x, out):
    total = 0.0
    for k in range(cb.index(), len(x), 64):
        total += x[k]
    if total > 0:
        out[cb.index()] = total


@pytest.mark.parametrize(
    ("processor", "width", "masked_store"),
    [
        ("avx2", 16, r"vmaskmovps\t%ymm"),
        ("avx512", 32, r"%zmm\d+, .*\) \{%k"),
        ("neon", 16, None),
        ("sve128", 16, None),
        ("sve256", 16, r"st1w\t\{ z"),
        ("sve512", 32, r"st1w\t\{ z"),
    ],
    indirect=["processor"],
)
def test_gangs_and_masks_follow_the_registers(processor, width, masked_store):
    x = np.zeros(640, np.float32)
    kernel = cb.kernel(positive_sums)
    compiled = kernel.over(64).compile(x, x.copy(), target="cpu")
    assert set(re.findall(r"f32x(\d+)", compiled.stages["cleanup"])) == {str(width)}
    if masked_store:
        assert re.search(masked_store, compiled.code)
    else:
        assert re.search(r"fadd\tv\d+\.4s", compiled.code)


@pytest.mark.parametrize("processor", ["neon"], indirect=True)
def test_a_coarse_estimate_gets_two_steps_of_newtons_method(processor):
    def kernel(x):
        x[cb.index()] = cb.rsqrt(x[cb.index()])

    code = stage("code", kernel, np.ones(64, np.float32), fast_math=True)
    assert code.count("frsqrts") == 2 * code.count("frsqrte") > 0


def everything(x, wide, half, counts):
    """Whatever might become a call of a library: roundings, conversions, atomics, a large frame."""
    i = cb.UNIT_POS
    tile, own = cb.shared(64, cb.f32), cb.local(1024, cb.f32)
    own[counts[i] % 1024] = cb.exp(x[i]) * x[i] + round(x[i])
    tile[i] = own[counts[0] % 1024] + cb.floor(x[i]) + cb.ceil(x[i]) + cb.trunc(x[i]) + half[i]
    wide[i] = cb.fma(wide[i], wide[i], cb.f64(counts[i] // counts[1])) + round(wide[i])
    half[i] = cb.f16(cb.plane.sum(tile[i]))
    cb.atomic.add(x, 0, 1.0)
    cb.atomic.max(counts, 0, counts[i])
    cb.fence()
    print(i, wide[i])


@needs_jit_link
@pytest.mark.parametrize(
    "processor", ["apple", "neon", "sve256", "windows", "windows-sse2"], indirect=True
)
def test_code_links_with_only_what_its_system_provides(processor, monkeypatch):
    class Linked(Exception):
        pass

    def link(code, names, owner):
        assert code[:4] == (b"\xcf\xfa\xed\xfe" if "apple" in processor.triple else b"\x7fELF")
        assert link_for(processor, code, names[0])
        raise Linked

    monkeypatch.setattr(jit, "link", link)
    arrays = (np.ones(64, dtype) for dtype in (np.float32, np.float64, np.float16, np.int64))
    with cb.use("cpu"), pytest.raises(Linked):
        cb.kernel(everything)[1, 64](*arrays)


@needs_jit_link
@pytest.mark.parametrize("processor", ["apple", "neon", "windows"], indirect=True)
def test_the_runtime_links_with_only_python(processor):
    baseline = toolchain.Processor(processor.triple, "", "")
    parts = [(pool._source(), "run", 0), (dispatcher._source(), "launch", 2)]
    parts += [(atomic_launch._source(), "run_atomics", 0)]
    parts += [(launcher_source(step), step.__name__, 2) for step in (run_on_cpu, run_on_gpu)]
    for source, entry, level in parts:
        code = toolchain.assemble(source, baseline, readable=False, level=level)
        assert link_for(baseline, code, entry, re.findall(r"@(_?Py\w+)", source))


def link_for(processor, code, entry, imports=()):
    """The entry's address. Nothing runs, so the symbols from outside can be anywhere."""
    provided, prefix = ["memcpy", "memmove", "memset", *imports], ""
    if "windows" in processor.triple:
        provided += ["__chkstk", *(f"{name}{f}" for name in ROUNDINGS for f in ("", "f"))]
    if "apple" in processor.triple:
        provided, prefix = [*provided, "bzero"], "_"
    # A linker that is set up for macOS runs only there, but any linker reads Mach-O.
    machine = toolchain._machine(PROCESSORS["neon" if processor.is_arm else "avx2"])
    linker = llvm.create_lljit_compiler(machine, use_jit_link=True)
    library = llvm.JITLibraryBuilder().add_object_img(code).export_symbol(prefix + entry)
    for name in set(provided):
        library.import_symbol(prefix + name, 0x1000)
    with linker, library.link(linker, "foreign") as linked:
        return linked[prefix + entry]


@needs_jit_link
def test_a_missing_symbol_fails_the_link():
    source = "declare void @absent()\ndefine void @run() {\ncall void @absent()\nret void\n}"
    code = toolchain.assemble(source, PROCESSORS["apple"], readable=False)
    with pytest.raises(RuntimeError, match="materialize"):
        link_for(PROCESSORS["apple"], code, "run")


@pytest.mark.parametrize("processor", ["sve256", "sve512"], indirect=True)
@pytest.mark.parametrize(("wide", "narrow"), [("f4", "f2"), ("f8", "f4")])
@pytest.mark.parametrize("lanes", [5, 12])
def test_sve_rounds_vectors_of_any_width(processor, wide, narrow, lanes):
    @cb.kernel
    def convert(x, out):
        out[cb.index()] = x[cb.index()]

    x, out = (cb.as_vectors(np.zeros(64 * lanes, dtype), lanes) for dtype in (wide, narrow))
    assert re.search(r"fcvt\tz", convert.over(64).compile(x, out, target="cpu").code)
