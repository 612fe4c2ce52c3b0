"""The script `headrace`. It skips the package's own start, since importing NumPy takes 0.1 s."""

import importlib.util
import sys


def main() -> None:
    package = importlib.util.find_spec("headrace")
    assert package is not None
    sys.modules["headrace"] = importlib.util.module_from_spec(package)
    importlib.import_module("headrace.__main__").main()
