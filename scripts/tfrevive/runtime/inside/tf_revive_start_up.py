"""Finishes what the script bin/python starts. An environment's Python imports this as it starts.

It runs in any Python from 3.6 on. It imports little, so that Python starts as quickly as ever.
"""

import os
import sys

CONSTRAINTS = os.path.join(os.path.dirname(sys.prefix), "constraints.txt")
OTHER_NAME = "+tf.revive.dist-info"

# Scripts that pip installs, and children that programs start, must go through the script too.
sys.executable = os.path.join(sys.prefix, "bin", "python")


def add_to_pips_options() -> None:
    """In a pip.conf, ours would displace the user's constraints, or be displaced by them."""
    import optparse

    def check_values(_: object, values: optparse.Values, words: object) -> object:
        given = vars(values)
        elsewhere = any(given.get(name) for name in ("target_dir", "prefix_path", "root_path"))
        if "constraints" in given and "upgrade" in given and not elsewhere:
            given["constraints"] = [*filter(os.path.exists, [CONSTRAINTS]), *given["constraints"]]
            # For an old Python, a package's newest release is often source that no longer compiles.
            given["prefer_binary"] = True
        if "freeze_all" in given:
            # No index has these, so a list of requirements is of no use with them.
            found = (
                file for file in os.listdir(os.path.dirname(__file__)) if file.endswith(OTHER_NAME)
            )
            names = (match.partition("-")[0].replace("_", "-") for match in found)
            given["excludes"] = [*(given.get("excludes") or ()), *names]
        return values, words

    # optparse calls this method last, and offers it for such changes.
    optparse.OptionParser.check_values = check_values  # type: ignore[assignment,method-assign]


class PipWatcher:
    """As an import hook, it finds nothing."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pip._internal":
            add_to_pips_options()


sys.meta_path.insert(0, PipWatcher())
