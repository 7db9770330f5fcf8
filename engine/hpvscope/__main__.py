"""The headless command line."""

from hpvscope.cli.app import main

if __name__ == "__main__":
    main()
