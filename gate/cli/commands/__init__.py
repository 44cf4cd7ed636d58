"""The subcommands of `gms-gate`, and the two that only Nox runs: `lock-refresh` and `review`.

Each module has `configure(parser)`, which adds its flags, and `execute(args)`, which returns the exit status.
It may import any package. A module is imported only when its command runs, so even a small command has its
own. To add one, write the module and list it in `gate.cli.COMMANDS`. verify.py is a short example.
"""
