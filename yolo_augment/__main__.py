"""The entry point of the installed command."""

import sys

from yolo_augment.commands.signals import guard_start_up


def main() -> int:
    guard_start_up()
    from yolo_augment import augment  # takes half a second, in which Ctrl-C may come

    return augment.main()


if __name__ == "__main__":
    sys.exit(main())
