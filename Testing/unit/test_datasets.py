import pytest

from slenderseg.errors import InputError
from slenderseg.training.datasets import find_cases

LAYOUTS = {
    "ccseg": ("Train_Folder/img/{}.nii.gz", "Train_Folder/labelcol/{}.nii.gz"),
    "nnunet": ("imagesTr/{}_0000.nii.gz", "labelsTr/{}.nii.gz"),
    "pairs": ("{}.nrrd", "{}.seg.nrrd"),
    "subfolders": ("{}/ct.nii.gz", "{}/cartilage.seg.nrrd"),
}


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout(tmp_path, layout):
    make(tmp_path, *(pattern.format(name) for pattern in LAYOUTS[layout] for name in ("a", "b 2", "._a")))
    assert {name: (case.ct, case.labels) for name, case in find_cases(tmp_path).items()} == {
        name: tuple(tmp_path / pattern.format(name) for pattern in LAYOUTS[layout]) for name in ("a", "b 2")
    }


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (["notes.txt"], "no training case"),
        (["a.nrrd", "a.seg.nrrd", "b.seg.nrrd"], "b.seg.nrrd has no CTs"),
        (["a/x.nrrd", "a/y.nrrd", "a/c.seg.nrrd"], "has 2 CTs"),
    ],
)
def test_no_pairing_is_guessed(tmp_path, files, cause):
    make(tmp_path, *files)
    with pytest.raises(InputError, match=cause):
        find_cases(tmp_path)
