"""A task whose file system fails."""

from unittest.mock import patch

import pytest

import bnspark
from bnspark.errors import RunError
from bnspark.sources import files
from tests.support.cases import write


@pytest.mark.usefixtures("spark")
def test_a_file_that_a_task_cannot_fetch_is_no_bad_input(tmp_path):
    path = write(tmp_path / "cases.parquet", {"A": ["x"]})
    share_out = files.share_out

    def lose_the_file(*arguments):
        path.unlink()
        return share_out(*arguments)

    with patch.object(files, "share_out", lose_the_file), pytest.raises(RunError):
        bnspark.fit("[A]", path, scan="arrow")
