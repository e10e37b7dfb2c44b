import pytest

pytest.register_assert_rewrite("errors.ordinary_calls")
