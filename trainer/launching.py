"""What the launch scripts do around their `main`. It imports nothing that the extra `train` brings."""

import logging
import os
import sys
from collections.abc import Callable

from cxrmate.files.extras import require


def launch(main: Callable[[], None]) -> None:
    """Shows our progress messages on the first process, and bad input as one line."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if os.environ.get("RANK", "0") == "0":
        logging.getLogger("cxrmate").addHandler(logging.StreamHandler())
        logging.getLogger("cxrmate").setLevel(logging.INFO)
    try:
        require("train", "accelerate", "datasets")
        main()
    except (ValueError, OSError, ImportError) as error:
        sys.exit(f"cxrmate: error: {error}")
