"""Every Python and YAML block of the README and the docs runs."""

import gc
import logging

import pytest

from .blocks import all_blocks
from .runner import run_block
from .setups import SETUPS

BLOCKS = all_blocks()


@pytest.fixture(autouse=True)
def no_clients_of_earlier_tests():
    """An SDK client that was left open tries to close on whichever loop runs when it is freed."""
    gc.collect()


@pytest.mark.timeout(120)
@pytest.mark.parametrize("block", BLOCKS, ids=str)
async def test_the_block_runs_without_a_warning(block, script, caplog):
    await run_block(block, script)
    assert not [each.getMessage() for each in caplog.records if each.levelno >= logging.WARNING]


def test_every_setup_has_a_block():
    """Or a check would be lost when its example changes."""
    assert not [setup for setup in SETUPS if not any(map(setup.is_for, BLOCKS))]
