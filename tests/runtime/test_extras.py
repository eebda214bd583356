import shlex
import sys

import pytest

from evifuse.runtime.extras import MissingExtraError, import_extra


@pytest.mark.parametrize(
    ("extra", "packages"),
    [("mqtt", ["paho-mqtt"]), ("skops", ["skops"]), ("dask", ["cryptography", "dask"])],
)
def test_the_command_installs_the_extras_own_packages_into_this_python(extra, packages):
    with pytest.raises(MissingExtraError, match=f"this needs the {extra} extra") as refusal:
        import_extra("no_such_module", extra, "this")
    command = shlex.split(str(refusal.value).partition(": ")[2])
    assert command[:4] == [sys.executable, "-m", "pip", "install"]
    assert [word.split(">")[0].split("[")[0] for word in command[4:]] == packages
