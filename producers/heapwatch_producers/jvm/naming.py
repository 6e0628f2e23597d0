"""A JVM's service name. It comes from the main class or jar alone: the arguments never leave the host."""

import re
from collections.abc import Sequence

UNNAMED = "java"

_CLASS = re.compile(r"(?:[\w.]+/)?([\w$.]{1,200})")
_FILE = re.compile(r"(?:.*[/\\])?([^/\\]{1,200}?)(?:-\d+\.\d[^/\\]{0,80})?\.(?:jar|war|java)", re.IGNORECASE)
_SOURCE_LAUNCHER = "com.sun.tools.javac.launcher."
_TAKES_NO_VALUE = {"--module", "--enable-preview", "--show-version", "--show-module-resolution"}


def service_of_command(command: str) -> str:
    """From what the JVM calls its command: the main class, jar or source file, then the arguments."""
    main, _, rest = command.partition(" ")
    return service_of_main(rest.partition(" ")[0] if _SOURCE_LAUNCHER in main else main)


def launcher_parts(arguments: Sequence[str]) -> tuple[list[str], str]:
    """The JVM's flags and the main class or jar, from the arguments of `java`. In doubt there is no main."""
    flags: list[str] = []
    remaining = iter(arguments)
    for argument in remaining:
        if argument.startswith("@"):
            # The file may name the main class, and then all that follows is the application's.
            break
        if not argument.startswith("-") or argument.startswith("--module="):
            return flags, argument.removeprefix("--module=")
        flags.append(argument)
        is_long = argument.startswith("--") and "=" not in argument and argument not in _TAKES_NO_VALUE
        if (is_long or argument in ("-cp", "-classpath", "-p")) and next(remaining, "-").startswith("-"):
            break
    return flags, ""


def service_of_main(main: str) -> str:
    """A jar's version is left out, so that a service keeps its name through a release."""
    found = _FILE.fullmatch(main[-1000:]) or _CLASS.fullmatch(main[:1000])
    return found[1] if found else UNNAMED
