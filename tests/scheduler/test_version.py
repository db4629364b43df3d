from scheduler.version import source_digest


def package(folder, files):
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(source)
    return folder


def test_the_version_follows_the_source_and_nothing_else(tmp_path):
    source = {"a.py": b"x = 1\n", "kube/b.py": b"y = 2\n"}
    version = source_digest(package(tmp_path / "first", source))

    elsewhere = source | {"a.py": b"x = 1\r\n", "__pycache__/a.pyc": b"compiled"}
    assert source_digest(package(tmp_path / "elsewhere", elsewhere)) == version
    assert source_digest(package(tmp_path / "fixed", source | {"kube/b.py": b"y = 3\n"})) != version
