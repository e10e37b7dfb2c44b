import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile

import pytest
from click.testing import CliRunner

from opsmith._cli import main


def new(folder):
    return CliRunner().invoke(main, ["new", str(folder)])


def python(*arguments, cwd, **variables):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True)


def succeeds(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("new") / "my projects" / "soft-clip"
    assert new(folder).exit_code == 0
    return folder


def test_its_tests_pass(project):
    assert "3 passed" in succeeds(python("-m", "pytest", cwd=project))


def test_its_tests_catch_a_wrong_gradient(project, tmp_path):
    source = shutil.copytree(project, tmp_path / "copy") / "src/operators.cc"
    source.write_text(source.read_text().replace("dy[i] * scale", "dy[i]"))
    assert "1 failed, 2 passed" in python("-m", "pytest", cwd=tmp_path / "copy").stdout


def test_its_source_archive_builds_into_a_wheel_that_works(project, tmp_path):
    make_archive = "import sys, setuptools.build_meta as backend; backend.build_sdist(sys.argv[1])"
    succeeds(python("-c", make_archive, tmp_path, cwd=project))
    (archive,) = tmp_path.glob("*.tar.gz")
    with tarfile.open(archive) as members:
        assert "soft_clip-0.1.0/tests/conftest.py" in members.getnames()

    succeeds(
        python(
            "-m",
            "pip",
            "wheel",
            "--no-index",
            "--no-build-isolation",
            "--no-cache-dir",
            archive,
            cwd=tmp_path,
        )
    )
    (wheel,) = tmp_path.glob("soft_clip-0.1.0-cp38-abi3-linux_*.whl")
    with zipfile.ZipFile(wheel) as members:
        files = {name for name in members.namelist() if ".dist-info/" not in name}
    assert files == {"soft_clip/__init__.py", "soft_clip/_operators.abi3.so"}

    site = str(tmp_path / "site")
    succeeds(python("-m", "pip", "install", "--no-index", "--target", site, wheel, cwd=tmp_path))
    assert "3 passed" in succeeds(python("-m", "pytest", "--installed", cwd=project, PYTHONPATH=site))
    example = (project / "README.md").read_text().split("```")[1].removeprefix("python")
    assert "0.7071" in succeeds(python("-c", example, cwd=tmp_path, PYTHONPATH=site))


def test_nothing_asks_pip_for_opsmith(project):
    settings = tomllib.loads((project / "pyproject.toml").read_text())
    assert settings["build-system"]["requires"] + settings["project"]["dependencies"] == ["setuptools>=70.1"]


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("2fast", "start with a letter"),
        ("my op", "lower-case letters"),
        ("trailing_", "lower-case letters"),
        ("größe", "lower-case letters"),
        ("lambda", "keyword"),
        ("json", "module json"),
        ("numpy", "module numpy"),
        ("relu", "try my_relu"),
        ("zeros", "try my_zeros"),
    ],
)
def test_an_unusable_name_is_refused(name, reason, tmp_path):
    result = new(tmp_path / name)
    assert result.exit_code == 2
    assert reason in result.output
    assert list(tmp_path.iterdir()) == []


def test_existing_work_is_left_alone(tmp_path):
    readme = tmp_path / "taken/README.md"
    readme.parent.mkdir()
    readme.write_text("mine")
    assert "not empty" in new(readme.parent).output
    assert [path.read_text() for path in readme.parent.iterdir()] == ["mine"]


def test_an_empty_current_folder_gives_its_name(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    assert new(".").exit_code == 0
    assert (tmp_path / "here/src/here/__init__.py").is_file()
    assert (tmp_path / "here/.gitignore").is_file()


def test_a_folder_that_cannot_be_made_is_an_error_message(tmp_path):
    (tmp_path / "file").touch()
    result = new(tmp_path / "file/inside")
    assert result.exit_code == 1
    assert "cannot write" in result.output
