"""The log of a gateway or a command."""

import logging

PACKAGES = ("antiphon_agents", "antiphon_pipeline", "antiphon_gateway")


def set_up_logs() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%H:%M:%S")
    for package in PACKAGES:
        logging.getLogger(package).setLevel(logging.INFO)
