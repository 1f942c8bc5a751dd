import os
import signal
from pathlib import Path

import cv2
import pytest
from hypothesis import HealthCheck, settings

# `make test` is repeatable. `make nightly` draws more examples, and new ones each time.
settings.register_profile(
    "test", deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)
settings.register_profile(
    "nightly", settings.get_profile("test"), derandomize=False, max_examples=2000
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "test"))

# Hundreds of commands are started, side by side. They need not each compile bittrue anew, nor keep
# idle threads spinning on each other's cores.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# A shell's background job ignores SIGINT, and so would the commands that tests interrupt.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)
# Tracing a failure takes a build of its own, so only the tests of that ask for it.
os.environ["BITTRUE_NO_WAVES"] = "1"


@pytest.fixture(scope="session")
def camera_path():
    return Path(__file__).parent.parent / "vectors" / "data" / "camera.png"


@pytest.fixture(scope="session")
def camera(camera_path):
    return cv2.imread(str(camera_path), cv2.IMREAD_GRAYSCALE)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    """Failing cases are saved in the working folder, which must not be the checkout."""
    monkeypatch.chdir(tmp_path)
