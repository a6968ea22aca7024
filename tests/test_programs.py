"""The example programs on every device, against NumPy, SciPy, PyTorch and analytic solutions."""

import importlib
import runpy
import sys

import numpy as np
import pytest
from PIL import Image
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

import cubelet as cb
from cubelet import ops
from examples import lattice_boltzmann, matmul, neighbours, quantized_matvec, splats


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def torch():
    """With one thread, since PyTorch's spin between small operations."""
    torch = pytest.importorskip("torch")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield torch
    torch.set_num_threads(threads)


@pytest.fixture
def rms_norm(torch):
    return importlib.import_module("examples.rms_norm")


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs a program's `main`, and gives what it prints."""

    def run(program, *arguments):
        monkeypatch.setattr(sys, "argv", ["program", *map(str, arguments)])
        program.main()
        return capsys.readouterr().out

    return run


def home_of(device):
    return device.name if device.name.startswith("cuda") else "cpu"


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("bfloat16", 1e-2)])
def test_rms_norm_has_pytorchs_values_and_gradients(device, torch, rms_norm, dtype, tolerance):
    torch.manual_seed(0)
    dtype, home = getattr(torch, dtype), home_of(device)
    x, grad = torch.randn(2, 3, 23, 75, dtype=dtype, device=home)
    weight = torch.randn(75, dtype=dtype, device=home)
    x[0, 0] = 0

    def results(kind, dtype):
        norm, given = kind(75, 0.01).to(home, dtype), x.to(dtype).requires_grad_()
        norm.load_state_dict({"weight": weight})
        out = norm(given)
        gradients = torch.autograd.grad(out, (given, norm.weight), grad.to(dtype))
        return [each.double() for each in (out, *gradients)]

    expected = results(torch.nn.RMSNorm, torch.float64)
    torch.testing.assert_close(
        results(rms_norm.RMSNorm, dtype), expected, rtol=tolerance, atol=1e-4
    )


def test_rms_norm_is_an_operator_that_compiles(torch, rms_norm):
    x, norm = torch.randn(5, 8, requires_grad=True), rms_norm.RMSNorm(8)
    checks = torch.library.opcheck(rms_norm.normalise, (x, norm.weight, 1e-6), atol=0, rtol=0)
    assert set(checks.values()) == {"SUCCESS"}
    assert torch.equal(torch.compile(norm, backend="aot_eager", fullgraph=True)(x), norm(x))


def test_rms_norm_trains_a_model_as_pytorchs_does(device, torch, rms_norm):
    steps, fall = (4, 1) if device.name == "check" else (30, 0.5)
    ours, theirs = (
        rms_norm.train(norm, steps, 48, home_of(device))
        for norm in (rms_norm.RMSNorm, torch.nn.RMSNorm)
    )
    np.testing.assert_allclose(ours[:10], theirs[:10], rtol=1e-3)
    assert ours[-1] < fall * ours[0]


@pytest.mark.parametrize("shape", [(8, 512), (7, 301), (1, 5)])
def test_quantized_matvec_is_the_product_with_the_dequantised_matrix(device, random, shape):
    weights, x = (random.standard_normal(each, np.float32) for each in (shape, shape[1]))
    matrix = ops.quantize(cb.asarray(weights, device=device.name), "int4", quantized_matvec.BLOCK)
    out = quantized_matvec.matvec(matrix, cb.asarray(x, device=device.name)).numpy()

    j = np.arange(shape[1])
    codes = (matrix.codes.numpy()[:, j // 2] >> 4 * (j % 2) & 15) - 8
    dense = codes * matrix.scales.numpy()[:, j // matrix.block]
    assert abs(dense - weights).max() <= abs(weights).max() / 13.9
    np.testing.assert_allclose(out, dense @ x, atol=1e-4)


@pytest.mark.parametrize("count", [3, 150])
def test_nearest_neighbours_are_scipys(device, random, count):
    points, queries = (random.standard_normal((n, 3), np.float32) for n in (count, 70))
    resident = (cb.asarray(each, device=device.name) for each in (points, queries))
    distances, indices = neighbours.nearest(*resident, k=5)
    expected_distances, expected = KDTree(points).query(queries, k=5)
    np.testing.assert_allclose(distances.numpy(), expected_distances, rtol=1e-5)
    np.testing.assert_array_equal(indices.numpy(), np.where(expected == count, -1, expected))


@pytest.mark.parametrize("kind", ["scattered", "few", "tied"])
def test_farthest_points_follow_scipys_distances(device, random, kind):
    points = random.standard_normal((20 if kind == "few" else 700, 3), np.float32)
    points = points.round() if kind == "tied" else points
    expected = [0]
    while len(expected) < 16:
        expected.append(cdist(points, points[expected], "sqeuclidean").min(1).argmax())
    chosen = neighbours.farthest_points(cb.asarray(points, device=device.name), 16)
    assert chosen.numpy().tolist() == expected


def composite(scene, width, height):
    """Every splat over every pixel, from the back, with no tiles and no early exit."""
    image = np.full((height, width, 3), splats.BACKGROUND)
    pixels = np.dstack(np.meshgrid(np.arange(width), np.arange(height))) + 0.5
    for i in np.argsort(scene.centres[:, 2], stable=True)[::-1]:
        (x, y, z), axes, colour = (each[i].astype(float) for each in scene)
        if z < 0.1:
            continue
        jacobian = 2 * height / z * np.array([[1, 0, -x / z], [0, 1, -y / z]])
        covariance = jacobian @ axes.T @ axes @ jacobian.T + 0.3 * np.eye(2)
        offsets = pixels - (width / 2 + 2 * height * x / z, height / 2 + 2 * height * y / z)
        squares = (offsets @ np.linalg.inv(covariance) * offsets).sum(-1, keepdims=True)
        alpha = colour[3] * (np.exp(-squares / 2) - np.exp(-(splats.REACH**2) / 2)).clip(0)
        image += alpha * (colour[:3] - image)
    return image


@pytest.mark.parametrize("kind", ["clear", "walled", "behind"])
def test_splats_match_a_plain_compositor(device, random, kind):
    """Clear tiles take several batches, and walled ones finish during their first."""
    n, width, height = 400, 37, 20
    centres = random.uniform((-2, -1, 2), (2, 1, 6), (n, 3))
    axes, colours = random.normal(0, 0.3, (n, 3, 3)), random.random((n, 4)) * (1, 1, 1, 0.05)
    centres[:20, 2], centres[20:40, 2], centres[40:50, 0] = -1, 2.5, 50
    if kind == "walled":
        centres[50:80], axes[50:80], colours[50:80, 3] = (-0.6, 0, 2.2), np.eye(3) / 2, 1
    if kind == "behind":
        centres[:, 2] = -1
    scene = splats.Scene(*(each.astype(np.float32) for each in (centres, axes, colours)))
    image = splats.render(scene, width, height, device.name)
    np.testing.assert_allclose(image, composite(scene, width, height), atol=2 * splats.OPAQUE)


def test_a_taylor_green_vortex_decays_at_its_analytic_rate(device):
    side, steps, tolerance = (16, 20, 0.05) if device.name == "check" else (48, 200, 0.005)
    wave, speed, viscosity = 2 * np.pi / side, 0.01, 0.1
    y, x = wave * np.indices((side, side))
    u, v = -speed * np.cos(x) * np.sin(y), speed * np.sin(x) * np.cos(y)
    density = 1 - 0.75 * speed**2 * (np.cos(2 * x) + np.cos(2 * y))
    cells = np.full((side, side), lattice_boltzmann.FLUID, np.int32)
    mass, *flow = lattice_boltzmann.simulate((density, u, v), cells, viscosity, steps, device.name)
    decay = np.exp(-2 * viscosity * wave**2 * steps)
    assert decay < 0.6
    np.testing.assert_allclose(flow, [u * decay, v * decay], atol=tolerance * speed * decay)
    np.testing.assert_allclose(mass.sum(), density.sum(), rtol=1e-12)


def test_flow_past_obstacles_matches_numpy_in_f64(device, random):
    cells = random.choice(3, (9, 41), p=(0.8, 0.1, 0.1)).astype(np.int32)
    start = random.normal(0, 0.02, (3, *cells.shape)) + np.reshape((1, 0.1, 0), (3, 1, 1))
    moves = np.array([(dx, dy) for dx in (-1, 0, 1) for dy in (-1, 0, 1)])
    weights = np.where(moves, 1 / 6, 2 / 3).prod(1)[:, None, None]

    def moments(f):
        return np.array([f.sum(0), *np.tensordot(moves.T, f, 1) / f.sum(0)])

    def equilibrium(state):
        along = np.tensordot(moves, state[1:], 1)
        return weights * state[0] * (1 + 3 * along + 4.5 * along**2 - 1.5 * (state[1:] ** 2).sum(0))

    f = equilibrium(start)
    for _ in range(7):
        moved = np.array([np.roll(f[k], move, (1, 0)) for k, move in enumerate(moves)])
        relaxed = moved + (equilibrium(moments(moved)) - moved) / 0.65
        f = np.choose(cells, [relaxed, moved[::-1], f])
    result = lattice_boltzmann.simulate(start, cells, 0.05, 7, device.name)
    np.testing.assert_allclose(result, moments(f), rtol=0, atol=1e-13)


def test_the_tiled_matmul_is_numpys(device, random):
    a, b = (random.normal(size=shape).astype(np.float16) for shape in ((40, 72), (72, 24)))
    out = np.empty((40, 24), np.float32)
    matmul.multiply(a, b, out, matmul.Tiling(rows=32, columns=32, depth=16, stages=2, units=64))
    np.testing.assert_allclose(out, a.astype(float) @ b.astype(float), atol=1e-3)


def test_the_matmul_script(capsys):
    runpy.run_path(matmul.__file__, run_name="__main__")
    assert float(capsys.readouterr().out.removeprefix("Largest error:")) < 1e-3


def test_the_rms_norm_script(device, rms_norm, run):
    words = run(rms_norm, "--device", device.name, "--steps", 1).replace(",", "").split()
    assert float(words[3]) == pytest.approx(float(words[5]), abs=2e-4)


def test_the_quantized_matvec_script(device, run):
    printed = run(quantized_matvec, "--device", device.name, "--size", 64)
    assert float(printed.split("at most")[1].split()[0]) < 1e-4


def test_the_neighbours_script(device, run):
    printed = run(neighbours, "--device", device.name, "--points", 100, "--samples", 8)
    assert float(printed.split("at most")[1].split()[0]) < 1e-5


def test_the_splats_script(device, run, tmp_path):
    path = tmp_path / "knot.png"
    run(splats, "--device", device.name, "--splats", 500, "--width", 48, "--output", path)
    expected = 255 * composite(splats.knot(500), 48, 27).clip(0, 1) ** (1 / 2.2)
    np.testing.assert_allclose(np.asarray(Image.open(path)), expected, atol=1)
    assert expected.max() > 150


def test_the_lattice_boltzmann_script(run, tmp_path):
    pytest.importorskip("matplotlib")
    path = tmp_path / "street.png"
    run(lattice_boltzmann, "--height", 42, "--steps", 200, "--reynolds", 30, "--output", path)
    red, _, blue = np.asarray(Image.open(path).convert("RGB"), int)[:, :600].transpose(2, 0, 1)
    assert (red - blue > 50).any() and (blue - red > 50).any()  # vorticity of both signs
