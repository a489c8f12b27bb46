import tempfile
from pathlib import Path

import pytest
from harness.project import Project


@pytest.fixture
def project():
    """An empty suite. Whatever a test starts through it is ended afterwards."""
    with tempfile.TemporaryDirectory(prefix="e2e-") as folder:
        project = Project(Path(folder))
        try:
            yield project
        finally:
            project.close()
