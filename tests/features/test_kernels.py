import llvmlite.binding as llvm
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from features.audio.relief import Map, Relief, probes
from features.audio.windows import variation
from features.kernels import loader
from features.kernels.compiler import compile_kernel
from features.products import product
from stream_app.api import classify
from tests.support.models import movement, singing


def values(*shape):
    return np.random.default_rng(shape).normal(-5, 2, shape).astype(np.float32)


@pytest.mark.parametrize("frames", [20, 32, 33, 36, *range(85, 97)])
def test_variation_is_numpys(frames):
    rows = values(3, 5, frames)
    fluxes = [np.abs(rows[..., lag:] - rows[..., :-lag]).mean(axis=2) for lag in (1, 4)]
    assert_allclose(variation(rows), [rows.mean(axis=2), rows.std(axis=2), *fluxes], rtol=1e-5)


@pytest.mark.parametrize("width", [0, 1, 15, 16, 17, 32, 33, 95])
@pytest.mark.parametrize("count", [0, 1, 4, 7])
def test_products_are_numpys(count, width):
    left = values(count, 9)
    for right in (values(9, width), values(3, 9, width)):
        assert_allclose(product(left, right), left.astype(float) @ right, rtol=1e-5)


def test_a_product_is_the_same_in_any_batch():
    left, right = values(11, 616), values(616, 32)
    alone = [product(row[None], right)[0] for row in left]
    assert_array_equal(product(left, right), alone)


def test_a_product_of_the_wrong_shapes_is_refused():
    with pytest.raises(ValueError, match="expected 4 columns, got 3"):
        product(values(2, 3), values(4, 16))


def test_probes_are_means_of_what_stands_out():
    power = np.exp(values(2, 64, 95) / 4)
    relief = Relief(power)
    heights = np.pad(np.log1p(0.4 * power / relief.floors[:, :, None]), ((0, 0), (0, 0), (0, 1)))
    ticks = heights.reshape(2, 64, 48, 2).sum(axis=3)
    narrow = np.sqrt(ticks[1, 1:] + ticks[1, :-1])  # row 0 is band 1
    table = probes([Map.NARROW], [-1], 5, range(-4, 5, 4))
    found = relief.probe(np.array([[1, 20, 30, 0, 0], [1, 1, 61, 0, 0]]), table, 0)
    assert_allclose(found[0], narrow[[25, 29, 33], 17:22].mean(axis=1), rtol=1e-4)
    assert_allclose(found[1], narrow[[56, 60, 62], :3].sum(axis=1) / 5, rtol=1e-4)


def test_summits_are_the_highest_places_with_their_bands():
    power = np.ones((1, 64, 95), np.float32)
    power[0, 20:23, 40:46], power[0, 49:52, 10:16] = 1e6, 1e4
    (places,) = Relief(power).summits(np.array([[0, 0, 48]]), 2)
    assert places.tolist() == [[0, 21, 21, 20, 22], [0, 6, 50, 49, 51]]


def test_every_kernel_compiles_for_arm(note_model, sensor_model, monkeypatch):
    used, link = {}, loader._link
    monkeypatch.setattr(
        loader, "_link", lambda *kind: link(kind[0], used.setdefault(kind, kind[1]))
    )
    for model, source in (note_model, singing(0).source), (sensor_model, movement("run", 5, 0)):
        list(classify(model, source))
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    arm = llvm.Target.from_triple("aarch64-unknown-linux-gnu").create_target_machine("cortex-a72")
    machines = {
        name: compile_kernel(name, types, arm)[18] for name, types in dict(list(used)).items()
    }
    assert len(machines) >= 10
    assert set(machines.values()) == {183}  # what an ELF header calls AArch64
