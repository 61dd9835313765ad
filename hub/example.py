"""The real radiograph that the demo, the model card and the test of image positions use."""

from importlib.resources import files
from pathlib import Path


def example_radiograph() -> Path:
    """RG1 of the NEMA WG04 samples, from the package pydicom-data: a frontal chest, MONOCHROME1, in JPEG 2000."""
    return Path(str(files("data_store"))) / "data" / "RG1_J2KI.dcm"
