"""`python -m toktui`."""

from toktui.cli import main

if __name__ == "__main__":
    main()
