"""Settings that the comparisons with PyTorch share."""

import pytest
import torch
from binding import LIBRARY, lib, text

torch.set_num_threads(1)


def pytest_report_header() -> str:
    return f"{LIBRARY} on {text(lib.tc_get_isa())}, beside PyTorch {torch.__version__}"


@pytest.fixture(autouse=True)
def _seed() -> None:
    torch.manual_seed(0)
