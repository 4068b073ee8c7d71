"""`phonolid validate`."""

from argparse import Namespace

from phonolid.corpus import validate_corpus


def run_command(args: Namespace) -> int:
    problems = validate_corpus(args.audio, args.format, allow_commands=args.allow_commands)
    for problem in problems:
        print(problem)
    noun = "problem" if len(problems) == 1 else "problems"
    print(f"{args.audio}: {len(problems) or 'no'} {noun}.")
    return 1 if problems else 0
