from tests.support.wheel_record import assert_licensed, assert_record_is_right
from tfrevive.mirror.packages import own_wheel


def test_the_wheel_in_a_mirror_carries_its_licences(tmp_path):
    assert_licensed(wheel := own_wheel(tmp_path))
    assert_record_is_right(wheel)
