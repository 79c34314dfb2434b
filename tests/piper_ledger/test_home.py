import pytest

from piper_ledger.errors import ConfigError
from piper_ledger.home import Home


@pytest.mark.parametrize(
    ("data", "cause"), [(b"\nurl x\n", "not valid TOML: .*line 2"), (b"# \xe9\n", "not UTF-8")]
)
def test_a_config_that_cannot_be_read_names_the_cause(tmp_path, data, cause):
    (tmp_path / "config.toml").write_bytes(data)
    with pytest.raises(ConfigError, match=cause):
        Home(tmp_path).section("roles")
