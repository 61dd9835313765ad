import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import cxrmate
from cxrmate import CXRMateImageProcessor
from cxrmate.imaging import readers as module
from cxrmate.imaging import studies
from cxrmate.imaging.readers import default_workers, gatherer, map_ahead, read_all, readers


def test_torch_has_one_core_in_each_reader_and_keeps_its_own_elsewhere():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        together = threading.Barrier(11)
        assert set(readers(11).map(lambda _: (together.wait(), torch.get_num_threads())[1], range(11))) == {1}
        assert gatherer().submit(torch.get_num_threads).result() == 1
        gatherer().submit(readers, 13).result()  # as when one of these threads is the first to need a pool
        with ThreadPoolExecutor(1) as later:
            assert (torch.get_num_threads(), later.submit(torch.get_num_threads).result()) == (3, 3)
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize(
    ("quota", "processes", "workers"),
    [(None, 1, 96), ("max 100000\n", 8, 12), ("350000 100000\n", 1, 4), ("50000 100000\n", 2, 1)],
)
def test_there_is_a_reader_for_each_core_that_is_ours(monkeypatch, tmp_path, quota, processes, workers):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(96), raising=False)
    monkeypatch.setattr(module, "CONTAINER_QUOTA", tmp_path / "cpu.max")
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(processes))
    if quota:
        (tmp_path / "cpu.max").write_text(quota)
    assert default_workers() == workers


def test_map_ahead_keeps_the_order_and_its_distance():
    items = iter(range(100))
    results = map_ahead(lambda number: -number, items, readers(3), ahead=5)
    assert [next(results), next(results)] == [0, -1]
    assert next(items) == 7


def test_closing_it_cancels_what_has_not_begun_and_can_wait_for_the_rest():
    begun, go, ended = threading.Event(), threading.Event(), []

    def work(number):
        if number:
            begun.set()
            go.wait(60)
        ended.append(number)

    results = map_ahead(work, range(100), readers(1), ahead=5, waits=True)
    next(results)
    assert begun.wait(60)
    threading.Timer(0.2, go.set).start()
    results.close()
    assert ended == [0, 1]


def test_a_reader_and_a_forked_child_can_read_too(monkeypatch):
    monkeypatch.setattr(module, "default_workers", lambda: 2)
    assert read_all(lambda numbers: read_all(abs, numbers), [[-1, -2]] * 4) == [[1, 2]] * 4
    child = multiprocessing.get_context("fork").Process(target=read_all, args=(abs, [-1, -2]), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_fitted_images_do_not_wait_for_busy_readers(make_image, monkeypatch):
    processor = CXRMateImageProcessor(64)
    fitted = [processor.fit(make_image(seed)) for seed in range(3)]
    monkeypatch.setattr(module, "default_workers", lambda: 2)
    monkeypatch.setattr(module, "readers", None)
    assert len(processor(fitted)["pixel_values"]) == 3


def test_a_lone_studys_images_are_read_side_by_side(make_chest, tiny_model_folder, tmp_path, monkeypatch):
    paths, both, read = [tmp_path / "a.png", tmp_path / "b.png"], threading.Barrier(2), studies.read_image
    for seed, path in enumerate(paths):
        make_chest(seed).save(path)
    monkeypatch.setattr(module, "default_workers", lambda: 2)
    monkeypatch.setattr(studies, "read_image", lambda source: (both.wait(60), read(source))[1])
    [record] = cxrmate.generate(paths, tiny_model_folder, group="all", workers=2, max_new_tokens=2)
    assert record["views"] == ["frontal"] * 2


def test_an_abandoned_run_stops_reading(make_chest, tiny_model_folder, tmp_path, monkeypatch):
    for number in range(12):
        make_chest(0).save(tmp_path / f"{number:02}.png")
    begun, go, read = [], threading.Event(), studies.read_image

    def held_back(source):
        begun.append(source)
        assert len(begun) <= 4 or go.wait(60)
        return read(source)

    monkeypatch.setattr(studies, "read_image", held_back)
    monkeypatch.setattr("cxrmate.inference.batching.batches_ahead", lambda _: 1)
    records = cxrmate.generate(tmp_path, tiny_model_folder, batch_size=4, workers=1, max_new_tokens=2)
    next(records)
    records.close()
    go.set()
    readers(1).submit(int).result()
    assert len(begun) <= 5
