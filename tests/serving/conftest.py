import socket
import threading
from contextlib import contextmanager

import httpx
import numpy as np
import pytest
from pydicom import Dataset, FileMetaDataset, dcmwrite, uid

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
def post():
    def post(client, *paths, headers=None, **fields):
        files = [("images", (path.name, path.read_bytes())) for path in paths]
        return client.post("/v1/reports", files=files, data=fields, headers=headers)

    return post


@pytest.fixture(scope="session")
def files(make_chest, tmp_path_factory):
    """0.png to 16.png; one.dcm and two.dcm, of two patients; notes.txt; and large.dcm, which spills to disk."""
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
    return folder
