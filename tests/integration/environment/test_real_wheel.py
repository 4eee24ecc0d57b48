"""The official wheels, with the real index, in the hands of pip and uv."""

import pytest

from tests.integration.environment.owner import uv
from tests.integration.using import assert_it_trains
from tests.support.command import call

AUTOGRAPH = """
import tensorflow as tf
def first(x):
    return x[0]
print(tf.autograph.to_code(first))
"""


@pytest.fixture
def user(owner):
    owner.env = {"UV_CACHE_DIR": owner.folder / "uv"}
    return owner


def test_it_survives_other_installers_and_is_repaired(user):
    user.install("--wheel=tensorflow-cpu==2.3.2")
    user.shell(f'. "$0/activate"; {uv()} pip install pandas tensorflow-gpu==2.3.2')
    user.shell('"$0/venv/bin/pip" install keras "tensorflow>=2,<2.4"', PIP_CONSTRAINT="/dev/null")
    user.shell('"$0/venv/bin/pip" install --force-reinstall tensorflow', expect=1)
    versions = user.versions()
    assert (versions["numpy"], versions["Keras"]) == ("1.18.5", "2.4.3")
    assert "+tf.revive" not in user.shell('"$0/venv/bin/pip" freeze')

    lost = [user.file("tensorboard/program.py"), user.file("tensorflow/python/keras/losses.py")]
    for file in lost:
        file.unlink()
    user.shell('"$0/venv/bin/pip" install --no-deps --prefix "$0/venv" numpy==1.24.4')
    assert "1.24.4" in str(list(user.file("").glob("numpy-*")))
    user.install("--with=pytz")
    assert all(file.exists() for file in lost)
    assert user.versions().items() >= versions.items()
    assert not user.kept()
    user.shell('"$0/venv/bin/python" -c "import keras, pandas"')
    assert_it_trains(user.into)


@pytest.mark.long
def test_114_gets_a_gast_that_suits_it_and_answers_to_its_other_name(user):
    user.install("--wheel=tensorflow==1.14.0")
    (script := user.folder / "first.py").write_text(AUTOGRAPH)
    assert "def tf__first" in call(user.into / "venv/bin/python", script, cwd=user.folder).stdout
    assert "Successfully" not in user.shell('"$0/venv/bin/pip" install tensorflow-gpu==1.14.0')
    assert "Ready" in user.install("--with=keras")
    user.shell('"$0/venv/bin/python" -c "import keras"')
    assert not user.kept()
