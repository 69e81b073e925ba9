import pytest

from fdesl_tasks.errors import FdeslError
from fdesl_tasks.scoring.files import check_target


def test_scores_never_replace_a_file_of_an_input_folder(site):
    landed, folder = site.write(1, "id,a1\n"), str(site.folder / "landing")
    check_target(f"{folder}/scores.csv", [folder])
    with pytest.raises(FdeslError, match="is the input"):
        check_target(str(landed), [folder])
