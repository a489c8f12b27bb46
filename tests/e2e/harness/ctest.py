"""Build folders for CTest: writing one, generating one from a seed, and running `ctest` on one."""

import random
import shutil
import subprocess
import tempfile
import xml.etree.ElementTree as ET
from pathlib import Path

LIMIT = 600
WORDS = ["ok", "FAIL", "a.b", "x{2}", "skip me", "1+1", "d", "(ok)", "a-]"]
LINE_ENDS = [" ", r"\n", r"\n", r"\r\n", r"\0", ""]
PIECES = [
    *[
        "ok",
        "FAIL",
        "skip",
        "a.b",
        r"a\.b",
        "x{2}",
        r"\d",
        "1+1",
        r"1\+1",
        r"\(ok\)",
        "(ok|d)",
        "\n",
        " ",
        ".*",
        ".",
    ],
    *["[a-c]", "[^a-z]+", "[]x]", r"[\d]", "[[:x]", "[a-]", "o?k", "^", "$", "|", "(", "d**", ")"],
]
OPERATIONS = ["set", "unset", "reset"] + [
    f"{kind}_{end}" for kind in ("string", "path_list", "cmake_list") for end in ("append", "prepend")
]


def add_test(name, script, **properties):
    """A test that is a shell script, or else a list of words. A property that is a list is joined."""
    command = ["sh", "-c", script] if isinstance(script, str) else script
    text = f"add_test([==[{name}]==] {' '.join(f'[==[{word}]==]' for word in command)})\n"
    for key, value in properties.items():
        joined = ";".join(value) if isinstance(value, list) else value
        # A bracket argument drops a line break at its start.
        text += f"set_tests_properties([==[{name}]==] PROPERTIES {key} [==[\n{joined}]==])\n"
    return text


def verdicts_in(report):
    """ "passed", "skipped" or "red" by name, from CTest's JUnit or from coord's."""
    verdicts = {}
    for case in ET.parse(report).iter("testcase"):
        skipped = case.find("skipped")
        unrun = case.get("status") == "notrun" and not skipped.get("message").startswith("SKIP_")
        red = unrun or case.find("failure") is not None or case.find("error") is not None
        is_skipped = skipped is not None or case.get("status") == "disabled"
        assert case.get("name") not in verdicts
        verdicts[case.get("name")] = "red" if red else "skipped" if is_skipped else "passed"
    return verdicts


def run_both(folder, coord, ctest_arguments=(), coord_arguments=(), env=None):
    """The verdicts of CTest and those of coord on two agents. Each side gets a new folder in $NOTES."""
    sides = {}
    with tempfile.TemporaryDirectory(prefix="ctest-") as scratch:
        out = Path(scratch)
        commands = {
            "ctest": ["ctest", "-j4", "--output-junit", out / "ctest/junit.xml", *ctest_arguments],
            "coord": [coord, "run", "--nodes=2", "--launcher=local", "-j2", "--state", out / "state"]
            + ["--out", out / "coord", *coord_arguments],
        }
        for side, command in commands.items():
            notes = out / f"{side}-notes"
            notes.mkdir()
            own_env = env and env | {"NOTES": str(notes)}
            ended = subprocess.run(command, cwd=folder, env=own_env, capture_output=True, timeout=LIMIT)
            report = out / side / "junit.xml"
            found = verdicts_in(report) if report.exists() else {}
            found |= {path.name: path.read_text() for path in notes.glob("*.env")}
            sides[side] = found | {"the run": "green" if ended.returncode in (0, 5) else "red"}
    return [
        f"{name}: {sides['ctest'].get(name)!r} under ctest, {sides['coord'].get(name)!r} under coord"
        for name in sorted(sides["ctest"].keys() | sides["coord"].keys())
        if sides["ctest"].get(name) != sides["coord"].get(name)
    ]


def expression(chance):
    return "".join(chance.choices(PIECES, k=chance.randint(1, 3)))


def judged_test(chance, folder):
    """The end of a script, and properties that decide on its verdict."""
    output = "".join(chance.choice(WORDS) + chance.choice(LINE_ENDS) for _ in range(chance.randint(0, 4)))
    end = chance.choices(
        ["exit 0", "exit 1", "exit 77", "kill -SEGV $$", "exec sleep 60"], [20, 5, 3, 1, 0.5]
    )[0]
    operations = chance.choices([*OPERATIONS, "bad"], [5] * len(OPERATIONS) + [1], k=chance.randint(1, 5))
    modifications = [
        f"{chance.choice('ABC')}={each}:{chance.choice(['', 'x', 'y:z'])}" for each in operations
    ]
    options = {
        "WILL_FAIL": (0.2, "ON"),
        "DISABLED": (0.05, "ON"),
        "SKIP_RETURN_CODE": (0.2, chance.choice([77, 77, 0, 1])),
        "PASS_REGULAR_EXPRESSION": (0.3, expression(chance)),
        "FAIL_REGULAR_EXPRESSION": (0.2, [expression(chance), "FAIL"]),
        "SKIP_REGULAR_EXPRESSION": (0.1, expression(chance)),
        "REQUIRED_FILES": (0.1, chance.choice(["sub", "file", f"{folder}/sub/file", "absent"])),
        "WORKING_DIRECTORY": (0.2, chance.choice([f"{folder}/sub"] * 5 + [f"{folder}/absent"])),
        "ENVIRONMENT": (0.4, chance.sample(["A=1", "B=", "C={root}=3", "A=two words", "C"], 2)),
        "ENVIRONMENT_MODIFICATION": (0.4, modifications),
        "LABELS": (0.5, chance.sample(["quick", "slow", "gpu"], 2)),
        "COST": (0.2, chance.randint(1, 9)),
        "PROCESSORS": (0.1, chance.randint(2, 5)),
        "RESOURCE_GROUPS": (0.1, chance.choice(["gpus:30", "2,gpus:100", "2,cpus:1"])),
    }
    properties = {key: value for key, (share, value) in options.items() if chance.random() < share}
    if "sleep" in end:
        properties["TIMEOUT"] = 0.3
    return f"printf '{output}' >&{chance.choice([1, 2])}; {end}", properties


def generate(seed, folder):
    """Each test notes its variables, which of the tests before it have run on its node, and whom it meets."""
    chance = random.Random(seed)
    (folder / "sub").mkdir()
    (folder / "sub/file").touch()
    names = [
        f"t{number}{chance.choice(['', '.py', '::a b', '@x'])}" for number in range(chance.randint(15, 25))
    ]
    # Three tests in a row are the set-up, a user and the clean-up of a fixture, and so no cycle can form.
    fixtures = {f"F{start}": start for start in chance.sample(range(len(names) - 4), 3)}
    text = ""
    for number, name in enumerate(names):
        end, properties = judged_test(chance, folder)
        earlier = chance.sample(range(number), min(number, chance.choice([0, 0, 0, 1, 2])))
        if earlier:
            properties["DEPENDS"] = [names[other] for other in earlier]
        for fixture, start in fixtures.items():
            role = {0: "SETUP", 1: chance.choice(["SETUP", "REQUIRED"]), 2: "REQUIRED", 4: "CLEANUP"}
            if number - start in role:
                properties.setdefault(f"FIXTURES_{role[number - start]}", []).append(fixture)
                earlier += [start] * (number - start > 1)
        alone = ""
        if chance.random() < 0.15:
            properties["RESOURCE_LOCK"] = "lock"
            alone = 'mkdir "$NOTES/lock" && sleep 0.02 && rmdir "$NOTES/lock" || echo met; '
        elif chance.random() < 0.05:
            properties["RUN_SERIAL"] = "ON"
            alone = 'sleep 0.02; ls "$NOTES" | grep running; '
        seen = "".join(f'test -e "$NOTES/{other}$COORD_NODE" && echo after {other}; ' for other in earlier)
        notes = f'{alone}{seen}echo "${{A-none}}|${{B-none}}|${{C-none}}"; pwd'
        script = (
            f'touch "$NOTES/running{number}"; ({notes}) > "$NOTES/{number}.env"; '
            f'touch "$NOTES/{number}$COORD_NODE"; rm "$NOTES/running{number}"; {end}'
        )
        text += add_test(name, ["absent"] if chance.random() < 0.03 else script, **properties)
    (folder / "CTestTestfile.cmake").write_text(text)
    label = chance.choice(["quick", "gpu"])
    return chance.choice(
        [([], []), ([], []), (["-L", label], ["-m", label]), (["-LE", label], ["-m", f"not {label}"])]
    )


def differences(seed, coord):
    """Between CTest and coord. The folder of a seed that has any is kept."""
    folder = Path(tempfile.mkdtemp(prefix=f"ctest-seed-{seed}-")).resolve()
    ctest_arguments, coord_arguments = generate(seed, folder)
    env = {
        "PATH": "/usr/bin:/bin:" + str(Path(shutil.which("ctest")).parent),
        "HOME": str(folder),
        "A": "inherited",
    }
    found = run_both(folder, coord, ctest_arguments, coord_arguments, env)
    if not found:
        shutil.rmtree(folder)
    return [f"{folder}, with {ctest_arguments}: {line}" for line in found]
