"""The breaks are run by their own command. This keeps their list in step with the code."""

from validation.breaks.__main__ import BREAKS, ROOT


def test_each_break_still_applies_and_names_a_test():
    for fault in BREAKS:
        assert (ROOT / "bnp_models" / fault.file).read_text().count(fault.old) == 1, fault
        file, _, test = fault.test.partition("::")
        assert f"def {test.partition('[')[0]}(" in (ROOT / "tests" / file).read_text(), fault


def test_the_validation_page_lists_each_break():
    page = (ROOT / "docs/validation.md").read_text("utf-8")
    assert [fault.row for fault in BREAKS if fault.row not in page] == []
