"""What the agent starts: `coord_start.py facts|work|rank SOCKET|serve-pytest|serve-scripts [MODULE...]`."""

import os
import sys

OLDEST = (3, 9)


def main() -> None:
    if sys.version_info[:2] < OLDEST:
        sys.exit("coord needs Python 3.9 or later, and this is " + sys.version.split()[0])

    # Leave sys.path as `python -m pytest` has it. Once imported, the package finds its own modules.
    here = os.path.dirname(os.path.realpath(__file__))
    isolated = here not in sys.path[:1]
    if isolated:
        sys.path.insert(0, here)
    role, *arguments = sys.argv[1:]
    if role == "facts":
        from coord_worker.facts import print_facts
    else:
        from coord_worker.main import serve, work, work_as_rank
    sys.path[:1] = [] if isolated else [os.getcwd()]

    if role == "facts":
        print_facts()
    elif role == "work":
        work()
    elif role == "rank":
        work_as_rank(*arguments)
    else:
        serve(preload=arguments, for_pytest=role == "serve-pytest")


if __name__ == "__main__":
    main()
