import socket
import threading
from contextlib import contextmanager

import httpx
import numpy as np
import pytest
import torch
from PIL import ImageOps
from pydicom import Dataset, FileMetaDataset, dcmwrite, uid

from cxrmate import CXRMateProcessor
from cxrmate.serving.server import Options, build_app, make_server


@pytest.fixture(scope="session")
def start(tiny_model_folder):
    """Runs a server on a free loopback port, and gives a client of it."""

    @contextmanager
    def start(**options):
        server = make_server(build_app(Options(**{"model": str(tiny_model_folder), **options})))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            address = f"http://127.0.0.1:{listener.getsockname()[1]}"
            thread = threading.Thread(target=server.run, args=[[listener]])
            thread.start()
            try:
                with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
                    yield client
            finally:
                server.should_exit = True
                thread.join()

    return start


@pytest.fixture(scope="session")
def client(start):
    with start(max_request_mb=4) as client:
        yield client


@pytest.fixture(scope="session")
def full_client(start, make_model, tmp_path_factory):
    """Of a model with a finding head and context. It finds nothing but a nodule."""
    folder = tmp_path_factory.mktemp("private") / "full"
    model, processor = make_model(finding_labels=["Nodule", "Effusion", "Edema"], context=["indication", "prior"])
    model.model.encoder.finding_head.thresholds.copy_(torch.tensor([0, 1, 1]))
    model.generation_config.max_new_tokens = 12
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    with start(model=str(folder)) as client:
        yield client


@pytest.fixture
def written(monkeypatch):
    """The report that every model then writes."""
    report = {"findings": "No effusion. There is a nodule.", "impression": "Nodule.", "truncated": False}
    monkeypatch.setattr(CXRMateProcessor, "decode_reports", lambda _, rows: [dict(report) for _ in rows])
    return report


@pytest.fixture(scope="session")
def post():
    def post(client, *paths, priors=(), headers=None, **fields):
        named = [("images", path) for path in paths] + [("prior_images", path) for path in priors]
        files = [(field, (path.name, path.read_bytes())) for field, path in named]
        return client.post("/v1/reports", files=files, data=fields, headers=headers)

    return post


@pytest.fixture(scope="session")
def files(make_chest, tmp_path_factory):
    """0.png to 16.png; one.dcm and two.dcm, of two patients; large.dcm, which spills to disk; and bad files."""
    folder = tmp_path_factory.mktemp("uploads")
    for seed in range(17):
        make_chest(seed).save(folder / f"{seed}.png")
    for seed, (name, size) in enumerate({"one": (80, 96), "two": (80, 96), "large": (1200, 1200)}.items(), 20):
        dataset = Dataset()
        dataset.file_meta = FileMetaDataset()
        dataset.SOPClassUID, dataset.StudyInstanceUID = uid.ComputedRadiographyImageStorage, f"1.2.{seed}"
        dataset.Modality, dataset.PatientID = "CR", f"SECRET-{name}"
        dataset.set_pixel_data(np.asarray(make_chest(seed, size)), "MONOCHROME2", 8)
        dcmwrite(folder / f"{name}.dcm", dataset, enforce_file_format=True)
    (folder / "notes.txt").write_text("not a picture")
    ImageOps.invert(make_chest(0)).save(folder / "negative.png")
    return folder
