import runpy
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "write_reference.py"))
    page = script["page"]()
    assert "- `target_error = 0.05`: epsilon_0" in page
    assert script["PAGE"].read_text(encoding="utf-8") == page, "run scripts/write_reference.py"
