import pytest

from hpvscope.errors import InputError
from hpvscope.store.saved_views import delete_view, save_view, saved_views
from hpvscope.study.folder import StudyFolder


@pytest.fixture
def folder(tmp_path):
    return StudyFolder.at(tmp_path)


@pytest.mark.parametrize("name", ["Low risk", "../a/b: *é*", "CON"])
def test_any_name_is_saved_inside_the_workspace(folder, name):
    save_view(folder, name, "survival", {"where": ["age>=55"], "ids": ["7"]})
    views, problems = saved_views(folder)
    assert (views[name].page, views[name].options, problems) == ("survival", {"where": ("age>=55",), "ids": ("7",)}, [])
    assert [path.parent for path in folder.root.rglob("*.json")] == [folder.workspace / "views"]
    delete_view(folder, name)
    assert saved_views(folder) == ({}, [])


def test_a_view_is_replaced_only_on_request(folder):
    save_view(folder, "Mine", "cohort", {})
    with pytest.raises(InputError, match="already"):
        save_view(folder, " mine ", "hpv", {})
    assert saved_views(folder)[0]["Mine"].page == "cohort"
    save_view(folder, "mine", "hpv", {}, replace=True)
    assert [view.page for view in saved_views(folder)[0].values()] == ["hpv"]


def test_a_blank_name_is_refused(folder):
    with pytest.raises(InputError, match="Give the view a name"):
        save_view(folder, "  ", "cohort", {})


@pytest.mark.parametrize(("content", "message"), [("{", "cannot be read"), ('{"format_version": 9}', "newer hpvscope")])
def test_an_unreadable_view_is_named_and_spares_the_others(folder, content, message):
    save_view(folder, "Good", "cohort", {})
    (folder.workspace / "views" / "other.json").write_text(content)
    views, (problem,) = saved_views(folder)
    assert list(views) == ["Good"] and message in problem and "other.json" in problem
